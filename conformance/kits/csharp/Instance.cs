#nullable enable
using System;
using System.Net;
using System.Security.Cryptography.X509Certificates;
using System.Text.Json.Nodes;
using System.Threading;

namespace Wiregate;

/// <summary>What one case lends to the implementation: a clock, jitter, and a way to report events.</summary>
public sealed class Instance
{
    /// <summary>The instance whose op started the code that is running now.</summary>
    internal static readonly AsyncLocal<Instance?> Current = new();

    readonly string name;
    readonly Params opened;
    readonly Action<JsonObject> send;
    readonly Random random;

    internal Instance(Params opened, TimeProvider clock, Action<JsonObject> send)
    {
        (this.opened, Clock, this.send) = (opened, clock, send);
        random = new Random(opened.Has("jitter_seed") ? opened.Get<int>("jitter_seed") : 0);
        name = opened.Text("instance");
    }

    /// <summary>Pass it to Task.Delay, CancellationTokenSource, PeriodicTimer and the like.</summary>
    public TimeProvider Clock { get; }

    /// <summary>Told, on any thread, of each TCP connection that this instance's code starts.</summary>
    public Action<IPEndPoint>? OnDial { get; set; }

    /// <summary>Told, on any thread, of each name that this instance's code looks up.</summary>
    public Action<string>? OnLookup { get; set; }

    internal object? Role { get; set; }

    internal double? Sample { get; set; }

    internal RealTimers RealTimers { get; } = new();

    /// <summary>A sample from 0 to 1.</summary>
    public double Jitter()
    {
        lock (random) return Sample ?? random.NextDouble();
    }

    /// <summary>For SslOptions.CertificateChainPolicy: it trusts the runner's CA alone, which has no revocation list.</summary>
    public X509ChainPolicy Trust() => new()
    {
        TrustMode = X509ChainTrustMode.CustomRootTrust,
        CustomTrustStore = { X509Certificate2.CreateFromPem(opened.Text("ca_pem")) },
        RevocationMode = X509RevocationMode.NoCheck,
    };

    /// <summary>Reports an event, from any thread.</summary>
    public void Emit(string @event, object? data = null) =>
        send(new JsonObject { ["event"] = @event, ["instance"] = name, ["data"] = Json.Encode(data) });
}
