using System.Text.RegularExpressions;

namespace Example;

/// <summary>Masks each leased secret, however its characters are escaped.</summary>
sealed class Redactor
{
    readonly Dictionary<object, string> leases = new();

    public Action Lease(string secret)
    {
        var lease = new object();
        leases[lease] = secret;
        return () => leases.Remove(lease);
    }

    public string Redact(string text) => leases.Values.OrderByDescending(secret => secret.Length)
        .Aggregate(text, (masked, secret) => Regex.Replace(masked, string.Concat(secret.Select(Spellings)), "[hidden]"));

    static string Spellings(char c) =>
        $@"(?:\\?{Regex.Escape($"{c}")}|(?i:%{(int)c:x2}|\\u{(int)c:x4}))";
}
