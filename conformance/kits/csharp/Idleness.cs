#nullable enable
using System;
using System.IO;
using System.Linq;

namespace Wiregate;

/// <summary>
/// An idle pool is not enough: bytes may have woken the runtime's socket thread, which has yet to
/// queue their work. Only Linux shows that, so elsewhere the kit never claims to be idle.
/// </summary>
static class Idleness
{
    const string Threads = "/proc/self/task";

    /// <summary>Null where it cannot be known, as when the implementation has threads of its own.</summary>
    public static bool? OtherThreadsSleep()
    {
        if (!OperatingSystem.IsLinux()) return null;
        try
        {
            // Two equal looks show that no thread woke another behind the first.
            var first = Look();
            if (first.Any(thread => !IsOfTheRuntime(thread.Name) || thread.Switches is null)) return null;
            return first.All(thread => thread.Sleeps) && first.SequenceEqual(Look());
        }
        catch (IOException)
        {
            return Directory.Exists(Threads) ? false : null; // A thread ended meanwhile.
        }
    }

    static bool IsOfTheRuntime(string name) =>
        name.StartsWith(".NET ") && !name.StartsWith(".NET Long") || name.StartsWith("wiregate") || name.EndsWith("-ust");

    static (string Name, bool Sleeps, string? Switches)[] Look() => Directory.GetDirectories(Threads)
        .Where(folder => Path.GetFileName(folder) != Environment.ProcessId.ToString())
        .Select(folder => File.ReadAllLines($"{folder}/status"))
        .Select(lines => (Field(lines, "Name:")!, Field(lines, "State:")![0] == 'S', Field(lines, "voluntary_ctxt")))
        .ToArray();

    static string? Field(string[] lines, string name) =>
        lines.FirstOrDefault(line => line.StartsWith(name, StringComparison.Ordinal))?.Split('\t', 2)[1];
}
