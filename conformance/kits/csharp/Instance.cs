#nullable enable
using System;
using System.Text.Json.Nodes;

namespace Wiregate;

/// <summary>What one case lends to the implementation: a clock, jitter, and a way to report events.</summary>
public sealed class Instance
{
    readonly string name;
    readonly Action<JsonObject> send;

    internal Instance(string name, TimeProvider clock, Action<JsonObject> send) =>
        (this.name, Clock, this.send) = (name, clock, send);

    /// <summary>Pass it to Task.Delay, CancellationTokenSource, PeriodicTimer and the like.</summary>
    public TimeProvider Clock { get; }

    internal object? Role { get; set; }

    internal double? Sample { get; set; }

    /// <summary>A sample from 0 to 1.</summary>
    public double Jitter() => Sample ?? Random.Shared.NextDouble();

    /// <summary>Reports an event, from any thread.</summary>
    public void Emit(string @event, object? data = null) =>
        send(new JsonObject { ["event"] = @event, ["instance"] = name, ["data"] = Json.Encode(data) });
}
