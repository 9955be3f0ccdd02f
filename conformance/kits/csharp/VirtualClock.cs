#nullable enable
using System;
using System.Collections.Generic;
using System.Linq;
using System.Threading;
using System.Threading.Tasks;

namespace Wiregate;

/// <summary>Time that moves only when the runner says so, in whole milliseconds.</summary>
sealed class VirtualClock(long startMs) : TimeProvider
{
    readonly List<Timer> timers = new(); // In the order in which they were set. Also the lock.
    long nowMs = startMs;

    public override long TimestampFrequency => 1000;

    public override long GetTimestamp() => Volatile.Read(ref nowMs);

    public override DateTimeOffset GetUtcNow() => DateTimeOffset.FromUnixTimeMilliseconds(GetTimestamp());

    public override ITimer CreateTimer(TimerCallback callback, object? state, TimeSpan dueTime, TimeSpan period)
    {
        var timer = new Timer(this, () => callback(state));
        timer.Change(dueTime, period);
        return timer;
    }

    public long[] Pending()
    {
        lock (timers) return timers.Select(timer => timer.DueMs).Order().ToArray();
    }

    /// <summary>Fires the first timer that is due by then. With none, moves there and returns false.</summary>
    public bool FireNext(long toMs)
    {
        Timer? next;
        lock (timers)
        {
            next = timers.Where(timer => timer.DueMs <= toMs).MinBy(timer => timer.DueMs);
            Volatile.Write(ref nowMs, Math.Max(nowMs, next?.DueMs ?? toMs));
            if (next is null) return false;
            next.Change(next.Period > TimeSpan.Zero ? next.Period : Timeout.InfiniteTimeSpan, next.Period);
        }
        next.Fire();
        return true;
    }

    sealed class Timer(VirtualClock clock, Action fire) : ITimer
    {
        bool disposed;

        public Action Fire => fire;

        public long DueMs { get; private set; }

        public TimeSpan Period { get; private set; }

        public bool Change(TimeSpan dueTime, TimeSpan period)
        {
            lock (clock.timers)
            {
                clock.timers.Remove(this);
                if (disposed) return false;
                if (dueTime == Timeout.InfiniteTimeSpan) return true;
                (DueMs, Period) = (clock.nowMs + (long)Math.Ceiling(dueTime.TotalMilliseconds), period);
                clock.timers.Add(this);
                return true;
            }
        }

        public void Dispose()
        {
            lock (clock.timers)
            {
                disposed = true;
                clock.timers.Remove(this);
            }
        }

        public ValueTask DisposeAsync()
        {
            Dispose();
            return ValueTask.CompletedTask;
        }
    }
}
