using System.Diagnostics;
using System.Security.Cryptography;
using System.Text;
using System.Text.Json.Nodes;

namespace Example;

sealed record Profile(string? Name, string Url, string TokenFile, string LocalRoot, string ServerRoot);

sealed record Status(string State, int Generation, string? Account = null, string? Failure = null,
    string? Kind = null, string? Name = null, string? Fingerprint = null, int? Pid = null);

/// <summary>The client, without its editor. It is used from one thread.</summary>
sealed class Worker
{
    public const int Contract = 3;
    static readonly TimeSpan Cap = TimeSpan.FromSeconds(15), Budget = TimeSpan.FromSeconds(45);
    Link? live;
    Profile? profile;
    string[]? command;
    bool checking, mismatched;

    public event Action<Status>? Published;

    public Status Status { get; private set; } = new("disconnected", 0);

    public Redactor Redactor { get; } = new();

    public StringBuilder Log { get; } = new();

    static JsonObject WithoutRefresh => new() { ["refreshToken"] = false };

    public void Greet(int version)
    {
        if (mismatched = version != Contract) throw new Failure("contract");
    }

    public Task Connect(Profile target, CancellationToken cancel)
    {
        (profile, command) = (target, null);
        var fingerprint = Convert.ToHexString(SHA256.HashData(Encoding.UTF8.GetBytes($"{target}")));
        return Start(new("connecting", 0, Kind: "remote", Name: target.Name, Fingerprint: fingerprint), cancel, async (link, stop) =>
        {
            var endpoint = Checked(target.Url);
            if (string.IsNullOrWhiteSpace(target.LocalRoot) || string.IsNullOrWhiteSpace(target.ServerRoot)) throw new Failure("roots");
            var network = await Network.To(endpoint, stop);
            link.Ended.Register(network.Dispose);
            var token = await link.Within(TimeSpan.FromSeconds(5), stop, reading => Task.Run(() => Read(target.TokenFile)).WaitAsync(reading));
            link.Ended.Register(Redactor.Lease(token));
            link.Use(await link.Within(Cap, stop, upgrading => network.Upgrade(token, upgrading)));
        });
    }

    public Task UseLocal(string[] words)
    {
        (profile, command) = (null, words);
        return Start(new("connecting", 0, Kind: "local"), default, (link, _) =>
        {
            var child = Process.Start(new ProcessStartInfo(words[0], words[1..]) { RedirectStandardInput = true, RedirectStandardOutput = true })!;
            Status = Status with { Pid = child.Id };
            link.Use(child);
            return Task.CompletedTask;
        });
    }

    /// <summary>Null, or why it is rejected.</summary>
    public async Task<string?> Reconnect(int generation)
    {
        if (profile is null) return "RemoteConnectionRequired";
        if (generation != Status.Generation) return "StaleGeneration";
        await Connect(profile, default);
        return null;
    }

    public async Task<string?> Restart()
    {
        if (command is null) return "LocalProcessRequired";
        await UseLocal(command);
        return null;
    }

    public void Disconnect() => Replace(null, Status with { State = "disconnected", Account = null, Failure = null, Pid = null });

    public Task<Reply> Request(string method, JsonNode? parameters, TimeSpan timeout, CancellationToken cancel) =>
        Status.State == "ready" ? live!.Call(method, parameters, timeout, cancel) : throw new Failure("closed");

    public Task Attach(string path)
    {
        var inside = Path.GetRelativePath(profile?.LocalRoot ?? throw new Failure("roots"), path);
        if (Path.IsPathRooted(inside) || inside.Split('/', '\\')[0] == "..") throw new Failure("roots");
        var file = new JsonObject { ["type"] = "mention", ["path"] = $"{profile.ServerRoot}/{inside.Replace('\\', '/')}" };
        return Request("turn/start", new JsonObject { ["input"] = new JsonArray(file) }, Cap, default);
    }

    public async Task<(Probe Healthz, Probe Readyz, bool Routed)> Diagnose(string url)
    {
        if (checking) throw new Failure("busy");
        var (endpoint, before) = (Checked(url), Status);
        using var budget = new CancellationTokenSource(TimeSpan.FromSeconds(5));
        checking = true;
        try
        {
            using var network = await Network.To(endpoint, budget.Token);
            var probes = await Task.WhenAll(network.Get("/healthz", budget.Token), network.Get("/readyz", budget.Token));
            return Status == before ? (probes[0], probes[1], new Uri(url).AbsolutePath != "/") : throw new Failure("stale");
        }
        finally
        {
            checking = false;
        }
    }

    static string Read(string path) => Path.IsPathFullyQualified(path) ? TokenFile.Read(path) : throw new Failure("token-unreadable");

    static Endpoint Checked(string url)
    {
        try
        {
            return Endpoint.Check(url);
        }
        catch (Failure)
        {
            throw new Failure("endpoint");
        }
    }

    async Task Start(Status target, CancellationToken cancel, Func<Link, CancellationToken, Task> open)
    {
        if (mismatched) throw new Failure("contract");
        var link = new Link();
        Replace(link, target with { Generation = Status.Generation + 1 });
        try
        {
            var account = await link.Within(Budget, cancel, async stop =>
            {
                try
                {
                    await open(link, stop);
                    return await Introduce(link, stop);
                }
                catch (Failure) when (stop.IsCancellationRequested)
                {
                    throw new OperationCanceledException();
                }
            });
            if (live != link) throw new Failure("cancelled");
            Publish(Status with { State = "ready", Account = account });
            Watch(link);
        }
        catch (Failure failure)
        {
            End(link, "disconnected", failure.Reason);
            throw;
        }
    }

    static async Task<string> Introduce(Link link, CancellationToken cancel)
    {
        var hello = new JsonObject { ["clientInfo"] = new JsonObject { ["name"] = "seamless", ["version"] = "1.0.0" } };
        if (await link.Call("initialize", hello, Cap, cancel) is { Error: not null }) throw new Failure("initialize");
        link.Post(new() { ["method"] = "initialized" });
        try
        {
            var reply = await link.Call("account/read", WithoutRefresh, Cap, cancel);
            return reply.Result is not JsonObject result ? "unavailable" : result["account"] is null ? "signed-out" : "signed-in";
        }
        catch (Failure failure) when (failure.Reason == "timeout")
        {
            return "unavailable";
        }
    }

    async void Watch(Link link)
    {
        var watchdog = new Watchdog(TimeProvider.System, () => _ = link.Send("account/read", WithoutRefresh, link.Ended));
        link.Activity += watchdog.NoteActivity;
        try
        {
            await watchdog.Watch(link.Ended);
            End(link, "degraded", "peer-unresponsive");
        }
        catch (OperationCanceledException)
        {
            End(link, "disconnected", "closed");
        }
    }

    void End(Link link, string state, string failure)
    {
        if (live == link) Replace(null, Status with { State = state, Account = null, Failure = failure, Pid = null });
    }

    void Replace(Link? next, Status status)
    {
        (var retired, live) = (live, next);
        Publish(status);
        retired?.Close();
    }

    void Publish(Status status)
    {
        Log.AppendLine(Redactor.Redact($"{Status = status}"));
        Published?.Invoke(status);
    }
}
