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
    readonly Queue<(TaskCompletionSource Done, long GiveUpAt)> settling = new();

    public override void Post(SendOrPostCallback callback, object? state) => queue.Add(() => callback(state));

    public override SynchronizationContext CreateCopy() => this;

    /// <summary>Ends once woken work has reached its next wait, even after ConfigureAwait(false).</summary>
    public Task Settled()
    {
        var done = new TaskCompletionSource(TaskCreationOptions.RunContinuationsAsynchronously);
        settling.Enqueue((done, Environment.TickCount64 + MaxSettleMs));
        return done.Task;
    }

    public void Run()
    {
        SetSynchronizationContext(this);
        while (true)
        {
            // The pool is looked at first: a thread posts here before it goes idle.
            if (settling.TryPeek(out var first)
                && (PoolIsIdle() && queue.Count == 0 || Environment.TickCount64 > first.GiveUpAt))
                settling.Dequeue().Done.SetResult();
            if (queue.TryTake(out var work, settling.Count > 0 ? 1 : Timeout.Infinite)) work();
        }
    }

    static bool PoolIsIdle()
    {
        if (ThreadPool.PendingWorkItemCount > 0) return false;
        ThreadPool.GetMaxThreads(out var most, out _);
        ThreadPool.GetAvailableThreads(out var free, out _);
        return free == most && ThreadPool.PendingWorkItemCount == 0;
    }
}
