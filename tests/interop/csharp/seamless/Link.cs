using System.Diagnostics;
using System.Net.WebSockets;
using System.Text;
using System.Text.Json;
using System.Text.Json.Nodes;
using System.Threading.Channels;

namespace Example;

/// <summary>JSON-RPC for one generation, over a WebSocket or a child's pipes. It is used from one thread.</summary>
sealed class Link
{
    readonly Channel<string> outbox = Channel.CreateUnbounded<string>();
    readonly Dictionary<long, TaskCompletionSource<Reply>> waiting = new();
    readonly CancellationTokenSource ended = new();
    long lastId;

    public event Action? Activity;

    public CancellationToken Ended => ended.Token;

    public void Close() => ended.Cancel();

    public void Use(WebSocket socket) => Pump(
        socket.Abort,
        text => socket.SendAsync(Encoding.UTF8.GetBytes(text), WebSocketMessageType.Text, true, Ended),
        async () =>
        {
            var (buffer, message) = (new byte[16_384], new MemoryStream());
            while (await socket.ReceiveAsync(buffer, Ended) is { MessageType: not WebSocketMessageType.Close } piece)
            {
                message.Write(buffer, 0, piece.Count);
                if (piece.EndOfMessage) return piece.MessageType == WebSocketMessageType.Text ? Encoding.UTF8.GetString(message.ToArray()) : "";
            }
            return null;
        });

    public void Use(Process child) => Pump(child.Kill, child.StandardInput.WriteLineAsync, child.StandardOutput.ReadLineAsync);

    public void Post(JsonObject message) => outbox.Writer.TryWrite(message.ToJsonString());

    /// <summary>Sends it again, within its one deadline, while that is allowed and the server is overloaded.</summary>
    public Task<Reply> Call(string method, JsonNode? parameters, TimeSpan timeout, CancellationToken cancel) =>
        Within(timeout, cancel, async stop =>
        {
            var watch = Stopwatch.StartNew();
            for (var retry = 1; ; retry++)
            {
                var reply = await Send(method, parameters, stop);
                if (!reply.Overloaded || !Retry.Eligible(method, parameters)) return reply;
                if (Retry.Wait(retry, Random.Shared.NextDouble()) is not { } wait || watch.Elapsed + wait >= timeout) return reply;
                await Task.Delay(wait, stop);
            }
        });

    public async Task<T> Within<T>(TimeSpan timeout, CancellationToken cancel, Func<CancellationToken, Task<T>> work)
    {
        using var stop = CancellationTokenSource.CreateLinkedTokenSource(cancel, Ended);
        stop.CancelAfter(timeout);
        try
        {
            return await work(stop.Token);
        }
        catch (OperationCanceledException)
        {
            throw new Failure(cancel.IsCancellationRequested ? "cancelled" : Ended.IsCancellationRequested ? "closed" : "timeout");
        }
    }

    public async Task<Reply> Send(string method, JsonNode? parameters, CancellationToken cancel)
    {
        cancel.ThrowIfCancellationRequested();
        var id = ++lastId;
        var message = new JsonObject { ["id"] = id, ["method"] = method };
        if (parameters is not null) message["params"] = parameters.DeepClone();
        var reply = waiting[id] = new();
        Post(message);
        using var forget = cancel.Register(() => reply.TrySetCanceled());
        return await reply.Task;
    }

    void Pump(Action abort, Func<string, Task> write, Func<Task<string?>> read)
    {
        Ended.Register(abort);
        CloseAfter(async () => { await foreach (var text in outbox.Reader.ReadAllAsync(Ended)) await write(text); });
        CloseAfter(async () => { while (await read() is { } text) Receive(text); });
    }

    async void CloseAfter(Func<Task> work)
    {
        await work().ConfigureAwait(ConfigureAwaitOptions.SuppressThrowing | ConfigureAwaitOptions.ContinueOnCapturedContext);
        Close();
    }

    void Receive(string text)
    {
        try
        {
            if (JsonNode.Parse(text) is not JsonObject message) return;
            if (message["method"]?.GetValueKind() == JsonValueKind.String) Activity?.Invoke();
            else if (message["id"] is JsonValue id && Reply.Parse(message) is { } reply)
            {
                Activity?.Invoke();
                if (id.TryGetValue<long>(out var number) && waiting.Remove(number, out var send)) send.TrySetResult(reply);
            }
        }
        catch (JsonException)
        {
            // It is no message, and so no sign of life.
        }
    }
}
