namespace Example;

/// <summary>spec/remote/watchdog.md: probes after 30 s and 40 s of silence, and gives up after 50 s.</summary>
sealed class Watchdog(TimeProvider clock, Action probe)
{
    static readonly TimeSpan Idle = TimeSpan.FromSeconds(30), ProbeTimeout = TimeSpan.FromSeconds(10);
    long lastActivity = clock.GetTimestamp();
    int silentProbes;

    public void NoteActivity() => (lastActivity, silentProbes) = (clock.GetTimestamp(), 0);

    /// <summary>Ends when the peer is to be given up.</summary>
    public async Task Watch(CancellationToken cancel)
    {
        while (true)
        {
            // Measured again after each wait: there may have been activity, and a timer may be early.
            var left = Idle + silentProbes * ProbeTimeout - clock.GetElapsedTime(lastActivity);
            if (left > TimeSpan.Zero) await Task.Delay(TimeSpan.FromMilliseconds(Math.Ceiling(left.TotalMilliseconds)), clock, cancel);
            else if (++silentProbes > 2) return;
            else probe();
        }
    }
}
