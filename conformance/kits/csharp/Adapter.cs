// The wiregate adapter kit for C# on .NET 8 and later. Copy this folder; it needs no package.
//
//   new Adapter("my-client", "1.0")
//   {
//       Ops = { ["token.parse"] = p => new { token = TokenFile.Parse(p.Bytes("bytes")) } },
//   }.Serve();
//
// An op returns an object, a JsonObject or null, or a task of one.
#nullable enable
using System;
using System.Collections.Generic;
using System.IO;
using System.Linq;
using System.Reflection;
using System.Text;
using System.Text.Json;
using System.Text.Json.Nodes;
using System.Threading;
using System.Threading.Tasks;

namespace Wiregate;

/// <summary>The implementation said no. An exception not in Refusals is an error instead.</summary>
public sealed class Refused(string? reason = null) : Exception(reason)
{
    public string? Reason { get; } = reason;
}

/// <summary>The implementation cannot do what this call asks. It never counts as a pass.</summary>
public sealed class Unsupported(string message) : Exception(message);

/// <summary>Answers the runner's requests. Every op starts on one thread, as in a UI.</summary>
public sealed class Adapter(string name, string version)
{
    /// <summary>Pure ops. One that is null is unsupported.</summary>
    public Dictionary<string, Func<Params, object?>?> Ops { get; } = new();

    /// <summary>
    /// Stateful roles, such as remote-client: each a class that is built with an Instance for each
    /// case. Its public methods that take Params are the role's ops (SignOut is sign_out).
    /// Open comes first, and Close(), if there is one, last.
    /// </summary>
    public Dictionary<string, Type> Roles { get; } = new();

    /// <summary>The implementation's own exceptions that mean no. Their Reason is passed on.</summary>
    public List<Type> Refusals { get; } = [typeof(Refused)];

    /// <summary>False if the implementation cannot take Instance.Clock; cases then run in real time.</summary>
    public bool VirtualClock { get; init; } = true;

    /// <summary>False if the implementation's randomness is not Instance.Jitter.</summary>
    public bool TakesJitter { get; init; } = true;

    readonly Dictionary<string, Instance> instances = new();
    readonly EventLoop loop = new();
    readonly Stream output = Console.OpenStandardOutput();

    /// <summary>Serves standard input and output, and ends the process once the input closes.</summary>
    public void Serve()
    {
        Console.SetOut(Console.Error); // A stray WriteLine must not break the framing.
        // From .NET 10 on, a revocation check is the default, and the runner's CA has no list for it.
        AppContext.SetSwitch("System.Net.Security.NoRevocationCheckByDefault", true);
        using var diagnostics = Roles.Count > 0 ? new Diagnostics() : null;
        foreach (var (role, type) in Roles) AddRole(role, type);
        var ops = Ops.Where(op => op.Value is not null).Select(op => op.Key).Order().ToArray();
        Ops["hello"] = _ => new { protocol = 1, name, version, ops };
        new Thread(Read) { IsBackground = true, Name = "wiregate-input" }.Start();
        loop.Run();
    }

    void Read()
    {
        using var input = new StreamReader(Console.OpenStandardInput(), Encoding.UTF8, false, 1 << 16);
        while (input.ReadLine() is { } line)
            if (!string.IsNullOrWhiteSpace(line)) loop.Post(_ => Answer(line), null);
        loop.Post(_ => Environment.Exit(0), null);
    }

    // Requests overlap, since one may wait for a later one.
    async void Answer(string line)
    {
        var request = JsonNode.Parse(line, null, new JsonDocumentOptions { MaxDepth = Json.MaxDepth })!;
        void Reply(string kind, object? body) =>
            Send(new JsonObject { ["id"] = request["id"]?.DeepClone(), [kind] = Json.Encode(body) });
        try
        {
            var op = Ops.GetValueOrDefault((string)request["op"]!)
                ?? throw new Unsupported($"no op named {request["op"]}");
            Reply("ok", await Resolve(op(new Params(request["params"]?.AsObject() ?? new()))));
        }
        catch (Unsupported error)
        {
            Reply("error", new { message = error.Message, unsupported = true });
        }
        catch (Exception error) when (Refusals.Any(kind => kind.IsInstanceOfType(error)))
        {
            Reply("refused", new { reason = error.GetType().GetProperty("Reason")?.GetValue(error) as string });
        }
        catch (Exception error)
        {
            Console.Error.WriteLine(error);
            Reply("error", new { message = $"{error.GetType().Name}: {error.Message}" });
        }
    }

    void Send(JsonObject message)
    {
        var line = Encoding.UTF8.GetBytes(message.ToJsonString(Json.Options) + "\n");
        lock (output)
        {
            output.Write(line);
            output.Flush();
        }
    }

    static async Task<object?> Resolve(object? result)
    {
        var valueTask = result?.GetType().GetMethod(nameof(ValueTask.AsTask));
        if ((valueTask?.Invoke(result, null) ?? result) is not Task task) return result;
        await task;
        return task.GetType().GetProperty("Result")?.GetValue(task);
    }

    static object? Invoke(MethodInfo? method, object? role, params object[] arguments) =>
        method?.Invoke(role, BindingFlags.DoNotWrapExceptions, null, arguments, null);

    void AddRole(string role, Type type)
    {
        Instance Of(Params p) => Instance.Current.Value = instances[p.Text("instance")];
        foreach (var method in type.GetMethods(BindingFlags.Public | BindingFlags.Instance))
            if (method.GetParameters() is [var only] && only.ParameterType == typeof(Params))
                Ops[$"{role}.{JsonNamingPolicy.SnakeCaseLower.ConvertName(method.Name)}"] =
                    p => Invoke(method, Of(p).Role, p);

        var open = Ops.GetValueOrDefault($"{role}.open")
            ?? throw new ArgumentException($"{type.Name} needs a public method Open(Params)");
        Ops[$"{role}.open"] = p =>
        {
            var clock = VirtualClock ? new VirtualClock(p.Get<long>("now_ms")) : TimeProvider.System;
            var instance = Instance.Current.Value = new Instance(p, clock, Send);
            const BindingFlags flags = BindingFlags.Public | BindingFlags.Instance | BindingFlags.DoNotWrapExceptions;
            instance.Role = Activator.CreateInstance(type, flags, null, [instance], null);
            instances[p.Text("instance")] = instance;
            return open(p);
        };
        Ops["instance.close"] = p => instances.Remove(p.Text("instance"), out var closed)
            ? Invoke(closed.Role!.GetType().GetMethod("Close", Type.EmptyTypes), closed.Role)
            : null;
        if (TakesJitter) Ops["clock.jitter"] = p =>
        {
            Of(p).Sample = p.Get<double>("sample");
            return null;
        };
        if (VirtualClock) Ops["clock.advance"] = p => Advance(Of(p), p);
    }

    async Task<object> Advance(Instance instance, Params p)
    {
        var clock = (VirtualClock)instance.Clock;
        bool idle;
        do idle = await loop.Settled(p.Has("real_ms") ? p.Get<int>("real_ms") : 0);
        while (clock.FireNext(p.Get<long>("to_ms")));
        return new { due_ms = clock.Pending(), idle, real_timers = instance.RealTimers.Report() };
    }
}
