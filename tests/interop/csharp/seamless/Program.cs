// The adapter. It gives the client nothing but the ops' own parameters.
using System.Text.Json.Nodes;
using Example;
using Wiregate;

new Adapter("seamless", "1.0.0")
{
    Roles = { ["remote-client"] = typeof(Role) },
    Refusals = { typeof(Failure) },
    VirtualClock = false,
    TakesJitter = false,
}.Serve();

sealed class Role(Instance instance)
{
    readonly Worker worker = new();
    readonly Dictionary<string, CancellationTokenSource> calls = new();
    readonly Dictionary<string, Action> leases = new();

    public object Open(Params p)
    {
        worker.Published += status => instance.Emit("status", status);
        return new { ContractVersion = Worker.Contract };
    }

    public Task Connect(Params p) => worker.Connect(
        new((string?)p["name"], p.Text("url"), p.Text("token_file"), p.Text("local_root"), p.Text("server_root")), Call(p).Token);

    public async Task<JsonObject> Request(Params p)
    {
        var timeout = TimeSpan.FromMilliseconds(p.Get<long>("timeout_ms"));
        var reply = await worker.Request(p.Text("method"), p["params"], timeout, Call(p).Token);
        return reply.Error is { } error ? new() { ["error"] = error } : new() { ["result"] = reply.Result };
    }

    public async Task<object> Diagnose(Params p)
    {
        var (healthz, readyz, routed) = await worker.Diagnose(p.Text("url"));
        return new { healthz, readyz, scope = "authority-root", RouteCoverage = routed ? "unverified" : "not-applicable" };
    }

    public void Cancel(Params p) => Call(p).Cancel();
    public void Disconnect(Params p) => worker.Disconnect();
    public Status Status(Params p) => worker.Status;
    public object Sinks(Params p) => new { sinks = new { log = worker.Log.ToString() } };
    public void Lease(Params p) => leases[p.Text("lease")] = worker.Redactor.Lease(p.Text("secret"));
    public void Release(Params p) => leases[p.Text("lease")]();
    public object Redact(Params p) => new { text = worker.Redactor.Redact(p.Text("text")) };
    public Task Local(Params p) => worker.UseLocal(p.Get<string[]>("command"));
    public async Task<object> Reconnect(Params p) => Gated(await worker.Reconnect(p.Get<int>("generation")));
    public async Task<object> Restart(Params p) => Gated(await worker.Restart());
    public async Task Attach(Params p) => await worker.Attach(p.Text("path"));
    public void Greet(Params p) => worker.Greet(p.Get<int>("version"));
    public void Close() => worker.Disconnect();

    static object Gated(string? reason) => new { error = reason is null ? null : new { code = -32051, message = reason, data = reason } };

    CancellationTokenSource Call(Params p) => calls.GetValueOrDefault(p.Text("call")) ?? (calls[p.Text("call")] = new());
}
