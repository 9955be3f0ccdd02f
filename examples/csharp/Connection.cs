using System.Net;
using System.Net.WebSockets;
using System.Text;
using System.Text.Json;
using System.Text.Json.Nodes;
using System.Threading.Channels;

namespace Example;

/// <summary>One generation's socket, with replies matched to sends by id. It is used from one thread.</summary>
sealed class Connection
{
    readonly ClientWebSocket socket = new();
    readonly Channel<string> outbox = Channel.CreateUnbounded<string>(); // A socket takes one send at a time.
    readonly Dictionary<long, TaskCompletionSource<Reply>> waiting = new();
    readonly CancellationTokenSource ended = new();
    long lastId;

    /// <summary>A valid response, notification or request came.</summary>
    public event Action? Activity;

    public CancellationToken Ended => ended.Token;

    public async Task Open(Endpoint endpoint, string token, CancellationToken cancel)
    {
        socket.Options.SetRequestHeader("Authorization", $"Bearer {token}");
        socket.Options.CollectHttpResponseDetails = true;
        if (endpoint.Kind is "localhost" or "loopback") socket.Options.Proxy = null;
        try
        {
            await socket.ConnectAsync(new Uri(endpoint.Url), cancel);
        }
        catch (WebSocketException)
        {
            var denied = socket.HttpStatusCode is HttpStatusCode.Unauthorized or HttpStatusCode.Forbidden;
            throw new Failure(denied ? "auth" : "network");
        }
        _ = CloseAfter(Read());
        _ = CloseAfter(Write());
    }

    public void Close()
    {
        socket.Abort();
        ended.Cancel();
    }

    public void Notify(string method) => outbox.Writer.TryWrite(new JsonObject { ["method"] = method }.ToJsonString());

    /// <summary>One send, with an id of its own.</summary>
    public async Task<Reply> Send(string method, JsonNode? parameters, CancellationToken cancel)
    {
        cancel.ThrowIfCancellationRequested();
        var id = ++lastId;
        var message = new JsonObject { ["id"] = id, ["method"] = method };
        if (parameters is not null) message["params"] = parameters.DeepClone();
        var reply = waiting[id] = new();
        outbox.Writer.TryWrite(message.ToJsonString());
        try
        {
            return await reply.Task.WaitAsync(cancel);
        }
        finally
        {
            waiting.Remove(id);
        }
    }

    async Task CloseAfter(Task work)
    {
        await work.ConfigureAwait(ConfigureAwaitOptions.SuppressThrowing | ConfigureAwaitOptions.ContinueOnCapturedContext);
        Close();
    }

    async Task Write()
    {
        await foreach (var text in outbox.Reader.ReadAllAsync(Ended))
            await socket.SendAsync(Encoding.UTF8.GetBytes(text), WebSocketMessageType.Text, true, Ended);
    }

    async Task Read()
    {
        var buffer = new byte[16_384];
        using var message = new MemoryStream();
        while (await socket.ReceiveAsync(buffer, Ended) is { MessageType: not WebSocketMessageType.Close } piece)
        {
            message.Write(buffer, 0, piece.Count);
            if (!piece.EndOfMessage) continue;
            if (piece.MessageType == WebSocketMessageType.Text && Parse(message.ToArray()) is { } parsed) Receive(parsed);
            message.SetLength(0);
        }
    }

    static JsonObject? Parse(byte[] text)
    {
        try
        {
            return JsonNode.Parse(text) as JsonObject;
        }
        catch (JsonException)
        {
            return null;
        }
    }

    void Receive(JsonObject message)
    {
        if (message["method"]?.GetValueKind() == JsonValueKind.String)
        {
            Activity?.Invoke();
        }
        else if (message["id"] is JsonValue id && Reply.Parse(message) is { } reply)
        {
            Activity?.Invoke();
            if (id.TryGetValue<long>(out var number) && waiting.Remove(number, out var send)) send.SetResult(reply);
        }
    }
}
