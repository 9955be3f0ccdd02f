using System.Text.Json.Nodes;

namespace Example;

sealed record Status(string State, int Generation, string? Account = null, string? Failure = null);

/// <summary>
/// spec/remote/retry.md and watchdog.md, with as much of startup.md as they need. It is used from
/// one thread, as a UI would.
/// </summary>
sealed class RemoteClient(TimeProvider clock, Func<double> jitter, Action<Status> publish)
{
    static readonly TimeSpan StageCap = TimeSpan.FromSeconds(15);
    Connection? live;

    public Status Status { get; private set; } = new("disconnected", 0);

    static JsonObject WithoutRefresh => new() { ["refreshToken"] = false };

    public async Task Connect(string url, string tokenFile, CancellationToken cancel)
    {
        var connection = new Connection();
        Replace(connection, new("connecting", Status.Generation + 1));
        try
        {
            var account = await StartUp(connection, url, tokenFile, cancel);
            if (live != connection) throw new Failure("cancelled");
            Publish(new("ready", Status.Generation, account));
            _ = Watch(connection);
        }
        catch (Failure failure)
        {
            End(connection, "disconnected", failure.Reason);
            throw;
        }
    }

    public void Disconnect() => Replace(null, new("disconnected", Status.Generation));

    public Task<Reply> Request(string method, JsonNode? parameters, TimeSpan timeout, CancellationToken cancel) =>
        Status.State == "ready" ? Call(live!, method, parameters, timeout, cancel) : throw new Failure("closed");

    async Task<string> StartUp(Connection connection, string url, string tokenFile, CancellationToken cancel)
    {
        Endpoint endpoint;
        try
        {
            endpoint = Endpoint.Check(url);
        }
        catch (Failure)
        {
            throw new Failure("endpoint");
        }
        await Within(connection, StageCap, cancel, async stop =>
        {
            await connection.Open(endpoint, TokenFile.Read(tokenFile), stop);
            return true;
        });
        var hello = new JsonObject { ["clientInfo"] = new JsonObject { ["name"] = "example", ["version"] = "1.0.0" } };
        if (await Call(connection, "initialize", hello, StageCap, cancel) is { Error: not null })
            throw new Failure("initialize");
        connection.Notify("initialized");
        try
        {
            var reply = await Call(connection, "account/read", WithoutRefresh, StageCap, cancel);
            return reply.Result is not JsonObject result ? "unavailable"
                : result["account"] is null ? "signed-out"
                : "signed-in";
        }
        catch (Failure failure) when (failure.Reason == "timeout")
        {
            return "unavailable";
        }
    }

    Task<Reply> Call(Connection connection, string method, JsonNode? parameters, TimeSpan timeout, CancellationToken cancel) =>
        Within(connection, timeout, cancel, async stop =>
        {
            var began = clock.GetTimestamp();
            for (var retry = 1; ; retry++)
            {
                var reply = await connection.Send(method, parameters, stop);
                if (!reply.Overloaded || !Retry.Eligible(method, parameters)
                    || Retry.Wait(retry, jitter()) is not { } wait
                    || clock.GetElapsedTime(began) + wait >= timeout)
                    return reply;
                await Task.Delay(wait, clock, stop);
            }
        });

    /// <summary>Work that ends at its deadline, on the caller's word, or with its connection.</summary>
    async Task<T> Within<T>(Connection connection, TimeSpan timeout, CancellationToken cancel, Func<CancellationToken, Task<T>> work)
    {
        using var deadline = new CancellationTokenSource(timeout, clock);
        using var stop = CancellationTokenSource.CreateLinkedTokenSource(cancel, connection.Ended, deadline.Token);
        try
        {
            return await work(stop.Token);
        }
        catch (OperationCanceledException)
        {
            throw new Failure(cancel.IsCancellationRequested ? "cancelled"
                : connection.Ended.IsCancellationRequested ? "closed"
                : "timeout");
        }
    }

    async Task Watch(Connection connection)
    {
        // The probe's reply counts as activity like any other, so nothing waits for it.
        var watchdog = new Watchdog(clock, () => _ = connection.Send("account/read", WithoutRefresh, connection.Ended));
        connection.Activity += watchdog.NoteActivity;
        try
        {
            await watchdog.Watch(connection.Ended);
            End(connection, "degraded", "peer-unresponsive");
        }
        catch (OperationCanceledException)
        {
            End(connection, "disconnected", "closed");
        }
    }

    /// <summary>Only the live generation publishes.</summary>
    void End(Connection connection, string state, string failure)
    {
        if (live == connection) Replace(null, new(state, Status.Generation, Failure: failure));
    }

    void Replace(Connection? next, Status status)
    {
        (var retired, live) = (live, next);
        Publish(status);
        retired?.Close();
    }

    void Publish(Status status) => publish(Status = status);
}
