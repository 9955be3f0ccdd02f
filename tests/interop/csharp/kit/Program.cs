// An adapter that uses each feature of the kit.
using System;
using System.Linq;
using System.Net.Security;
using System.Net.Sockets;
using System.Threading;
using System.Threading.Tasks;
using Wiregate;

new Adapter("probe", "1")
{
    Ops =
    {
        ["reverse"] = p => new { ReversedData = Enumerable.Reverse(p.Bytes("data")).ToArray(), Absent = (string)null },
        ["print"] = p => { Console.WriteLine("stray"); return new { has = p.Has("x"), text = p.Text("text") }; },
        ["refuse"] = p => throw new Refused("syntax"),
        ["refuse-own"] = p => throw new FormatException(),
        ["refuse-later"] = p => new ValueTask(Task.FromException(new Refused())),
        ["lack"] = p => throw new Unsupported("no"),
        ["crash"] = p => throw new InvalidOperationException("broke"),
        ["unfilled"] = null,
    },
    Roles = { ["role"] = typeof(Role) },
    Refusals = { typeof(FormatException) },
    VirtualClock = args.Length == 0,
}.Serve();

class Role(Instance instance)
{
    long Now => instance.Clock.GetUtcNow().ToUnixTimeMilliseconds();

    public void Open(Params p) { }

    public object ReadAll(Params p) => new { now = Now, jitter = instance.Jitter() };

    // Library code leaves the event loop, and sets its next timer from a pool thread.
    public async Task<object> Sleep(Params p)
    {
        for (var step = 0; step < 3; step++)
        {
            await Task.Delay(TimeSpan.FromMilliseconds(100), instance.Clock).ConfigureAwait(false);
            await Task.Run(() => Thread.Sleep(20)).ConfigureAwait(false);
        }
        return new { now = Now };
    }

    public async Task Tick(Params p)
    {
        using var timer = new PeriodicTimer(TimeSpan.FromSeconds(1), instance.Clock);
        for (var tick = 0; tick < 2 && await timer.WaitForNextTickAsync(); tick++) instance.Emit("tick", new { now = Now });
    }

    public async Task Nap(Params p)
    {
        await Task.Delay(p.Get<int>("ms")).ConfigureAwait(false);
        instance.Emit("woke");
    }

    public async Task Dial(Params p)
    {
        instance.OnLookup = host => instance.Emit("lookup", new { host });
        instance.OnDial = end => instance.Emit("dial", new { address = end.Address.ToString(), port = end.Port });
        using var client = new TcpClient(AddressFamily.InterNetwork);
        await client.ConnectAsync("localhost", p.Get<int>("port")).ConfigureAwait(false);
    }

    public async Task Secure(Params p)
    {
        using var client = new TcpClient("127.0.0.1", p.Get<int>("port"));
        using var stream = new SslStream(client.GetStream());
        await stream.AuthenticateAsClientAsync(new SslClientAuthenticationOptions { TargetHost = "localhost", CertificateChainPolicy = instance.Trust() });
    }

    public void Close() => instance.Emit("closed");
}
