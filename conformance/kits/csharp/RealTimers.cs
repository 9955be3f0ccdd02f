#nullable enable
using System;
using System.Collections.Concurrent;
using System.Collections.Generic;
using System.Diagnostics;
using System.IO;
using System.Linq;
using System.Reflection;

namespace Wiregate;

/// <summary>The timers that one instance's code sets on the system's clock, which the runner cannot fire.</summary>
sealed class RealTimers
{
    // A real timer up to this long is work; a longer one is a second clock.
    const int ShortMs = 200;
    const int DefaultHttpTimeoutMs = 100_000;
    const int MaxMsToQueue = 100;
    const BindingFlags Any = BindingFlags.Public | BindingFlags.NonPublic | BindingFlags.Instance | BindingFlags.Static;

    // No public API lists the pending timers. Where a runtime names these otherwise, nothing is claimed.
    static readonly Type? Queue = Type.GetType("System.Threading.TimerQueue");
    static readonly Type? Timer = Type.GetType("System.Threading.TimerQueueTimer");
    static readonly PropertyInfo? Queues = Queue?.GetProperty("Instances", Any), Ticks = Queue?.GetProperty("TickCount64", Any);
    static readonly FieldInfo?[] Lists = [Queue?.GetField("_shortTimers", Any), Queue?.GetField("_longTimers", Any)];
    static readonly FieldInfo? Next = Timer?.GetField("_next", Any), After = Timer?.GetField("_dueTime", Any), Start = Timer?.GetField("_startTicks", Any);

    readonly ConcurrentDictionary<string, (long AfterMs, long Start, long DueMs)> latest = new();

    public static bool Visible { get; } = new MemberInfo?[] { Queues, Ticks, Next, After, Start }.Concat(Lists).All(member => member is not null);

    public static bool AShortOneIsPending() => Pending().Any(timer => timer.AfterMs <= ShortMs);

    /// <summary>Called on the thread that is setting it.</summary>
    public void Note(long afterMs, long nowMs)
    {
        if (afterMs <= ShortMs || !Visible) return;
        var frame = new StackTrace(true).GetFrames().FirstOrDefault(each => !IsPlumbing(each, afterMs));
        if (frame?.GetMethod()?.DeclaringType is not { } type || type.FullName!.StartsWith("System.")) return;
        var where = frame.GetFileName() is { } file ? $"{Path.GetFileName(file)}:{frame.GetFileLineNumber()}" : type.FullName;
        latest[where] = (afterMs, Convert.ToInt64(Ticks!.GetValue(null)), nowMs + afterMs);
    }

    public object[]? Report() => !Visible ? null : latest.Select(each =>
    {
        var (afterMs, start, dueMs) = each.Value;
        var pending = Pending().Any(timer => timer.AfterMs == afterMs && timer.Start - start is >= 0 and < MaxMsToQueue);
        return (object)new { Where = each.Key, AfterMs = afterMs, DueMs = pending ? dueMs : (long?)null };
    }).ToArray();

    // A timeout that the implementation gave to HttpClient is its own; the default one is not.
    static bool IsPlumbing(StackFrame frame, long afterMs) => frame.GetMethod()?.DeclaringType?.FullName is not { } name
        || new[] { "Wiregate.", "System.Diagnostics.", "System.Threading.", "System.TimeProvider", "System.Runtime." }.Any(name.StartsWith)
        || name.StartsWith("System.Net.Http.HttpClient") && afterMs != DefaultHttpTimeoutMs;

    static IEnumerable<(long AfterMs, long Start)> Pending()
    {
        foreach (var queue in Visible ? (object[])Queues!.GetValue(null)! : [])
            foreach (var list in Lists)
                for (var timer = list!.GetValue(queue); timer is not null; timer = Next!.GetValue(timer))
                    yield return (Convert.ToInt64(After!.GetValue(timer)), Convert.ToInt64(Start!.GetValue(timer)));
    }
}
