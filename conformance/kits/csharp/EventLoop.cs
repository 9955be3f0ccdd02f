#nullable enable
using System;
using System.Collections.Concurrent;
using System.Collections.Generic;
using System.Threading;
using System.Threading.Tasks;

namespace Wiregate;

/// <summary>Runs ops and their continuations on one thread, and knows when all work is waiting.</summary>
sealed class EventLoop : SynchronizationContext
{
    // An implementation that blocks a pool thread would otherwise never count as waiting.
    const int MaxSettleMs = 1000;

    readonly BlockingCollection<Action> queue = new();
    readonly List<(TaskCompletionSource<bool> Done, long Since, int RealMs)> settling = new();

    public override void Post(SendOrPostCallback callback, object? state) => queue.Add(() => callback(state));

    public override SynchronizationContext CreateCopy() => this;

    /// <summary>
    /// Ends once woken work has reached its next wait, even after ConfigureAwait(false), and short
    /// real timers have had realMs. True only if nothing more runs until a timer fires or bytes arrive.
    /// </summary>
    public Task<bool> Settled(int realMs)
    {
        var done = new TaskCompletionSource<bool>(TaskCreationOptions.RunContinuationsAsynchronously);
        settling.Add((done, Environment.TickCount64, realMs));
        return done.Task;
    }

    public void Run()
    {
        SetSynchronizationContext(this);
        while (true)
        {
            if (settling.Count > 0) Settle();
            if (queue.TryTake(out var work, settling.Count > 0 ? 1 : Timeout.Infinite)) work();
        }
    }

    void Settle()
    {
        // Timers are looked at first and the queue last, in the order in which work is handed on.
        var timerIsNear = RealTimers.AShortOneIsPending();
        var asleep = queue.Count == 0 && PoolIsIdle() ? Idleness.OtherThreadsSleep() : false;
        var calm = asleep != false && PoolIsIdle() && queue.Count == 0;
        timerIsNear |= calm && RealTimers.AShortOneIsPending();
        settling.RemoveAll(each =>
        {
            var waited = Environment.TickCount64 - each.Since;
            if (calm && !(timerIsNear && waited < each.RealMs)) return each.Done.TrySetResult(asleep == true && RealTimers.Visible);
            return waited > MaxSettleMs && each.Done.TrySetResult(false);
        });
    }

    static bool PoolIsIdle()
    {
        if (ThreadPool.PendingWorkItemCount > 0) return false;
        ThreadPool.GetMaxThreads(out var most, out _);
        ThreadPool.GetAvailableThreads(out var free, out _);
        return free == most && ThreadPool.PendingWorkItemCount == 0;
    }
}
