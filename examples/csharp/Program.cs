// The adapter. Everything else in this folder stands for a product, and knows nothing of wiregate.
using System.Text.Json.Nodes;
using Example;
using Wiregate;

new Adapter("csharp-example", "1.0.0")
{
    Ops =
    {
        ["endpoint.check"] = p => new { kind = Endpoint.Check(p.Text("url")).Kind },
        ["token.parse"] = p => new { token = TokenFile.Parse(p.Bytes("bytes")) },
        ["retry.eligible"] = p => new { eligible = Retry.Eligible(p.Text("method"), p["params"]) },
        ["retry.triggers"] = p => new { retry = Reply.Parse(p["reply"]!.AsObject()) is { Overloaded: true } },
        ["retry.wait"] = p => new
        {
            wait_ms = Retry.Wait(p.Get<int>("retry"), p.Get<double>("sample"))?.TotalMilliseconds
                ?? throw new Refused("exhausted"),
        },
    },
    Roles = { ["remote-client"] = typeof(RemoteClientRole) },
    Refusals = { typeof(Failure) },
}.Serve();

sealed class RemoteClientRole(Instance instance)
{
    readonly RemoteClient client = new(instance.Clock, instance.Jitter, now => instance.Emit("status", now));
    readonly Dictionary<string, CancellationTokenSource> calls = new();

    public void Open(Params p) { }

    public Task Connect(Params p) => client.Connect(p.Text("url"), p.Text("token_file"), Call(p).Token);

    public async Task<JsonObject> Request(Params p)
    {
        var timeout = TimeSpan.FromMilliseconds(p.Get<long>("timeout_ms"));
        var reply = await client.Request(p.Text("method"), p["params"], timeout, Call(p).Token);
        return reply.Error is { } error ? new() { ["error"] = error } : new() { ["result"] = reply.Result };
    }

    public void Cancel(Params p) => Call(p).Cancel();

    public void Disconnect(Params p) => client.Disconnect();

    public Status Status(Params p) => client.Status;

    public void Close() => client.Disconnect();

    CancellationTokenSource Call(Params p) => calls.GetValueOrDefault(p.Text("call")) ?? (calls[p.Text("call")] = new());
}
