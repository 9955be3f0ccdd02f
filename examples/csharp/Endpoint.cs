using System.Net;
using System.Net.Sockets;
using System.Text.RegularExpressions;

namespace Example;

/// <summary>spec/endpoint.md. The text is judged as written, since System.Uri repairs it.</summary>
sealed record Endpoint(string Url, string Kind)
{
    static readonly Regex Shape = new(@"\A(?<scheme>[A-Za-z][A-Za-z0-9+.-]*)://(?<authority>[^/?#]+)");
    static readonly Regex Authority = new(@"\A(?<host>\[[^\]]*\]|[^:]+)(:(?<port>[0-9]+))?\z");
    static readonly Regex Name = new(@"\A([a-z0-9_][a-z0-9_-]{0,62}\.)*[a-z0-9_][a-z0-9_-]{0,62}\.?\z");
    static readonly Regex EndsInNumber = new(@"(\A|\.)([0-9]+|0x[0-9a-f]*)\.?\z");

    public static Endpoint Check(string typed)
    {
        var url = typed.Trim();
        var shape = Shape.Match(url);
        if (!shape.Success || url.Any(c => c is < ' ' or '\x7f' or '\\')) throw new Failure("malformed");
        var (scheme, authority) = (shape.Groups["scheme"].Value.ToLowerInvariant(), shape.Groups["authority"].Value);
        if (scheme is not ("ws" or "wss")) throw new Failure("scheme");
        if (authority.Contains('@')) throw new Failure("userinfo");
        if (url.Contains('?') || url.Contains('#')) throw new Failure("query-or-fragment");

        var parts = Authority.Match(authority);
        var port = parts.Groups["port"];
        if (!parts.Success || !authority.All(char.IsAscii)
            || port.Success && !(ushort.TryParse(port.Value, out var number) && number > 0))
            throw new Failure("malformed");

        var kind = KindOf(parts.Groups["host"].Value.ToLowerInvariant());
        if (scheme == "ws" && kind is not ("localhost" or "loopback")) throw new Failure("not-loopback");
        return new(url, kind);
    }

    static string KindOf(string host)
    {
        if (host == "localhost") return "localhost";
        if (host is ['[', .. var inside, ']']) return KindOfAddress(inside, AddressFamily.InterNetworkV6);
        if (EndsInNumber.IsMatch(host)) return KindOfAddress(host, AddressFamily.InterNetwork);
        return Name.IsMatch(host) && host.TrimEnd('.').Length <= 253 ? "name" : throw new Failure("malformed");
    }

    static string KindOfAddress(string text, AddressFamily family)
    {
        // IPAddress prints RFC 5952's text, so an address is canonical if it comes back unchanged.
        if (text.Contains('%') || !IPAddress.TryParse(text, out var address)
            || address.AddressFamily != family || address.ToString() != text)
            throw new Failure("malformed");
        if (address.IsIPv4MappedToIPv6) address = address.MapToIPv4();
        if (address.Equals(IPAddress.Any) || address.Equals(IPAddress.IPv6Any)) throw new Failure("unspecified");
        return IPAddress.IsLoopback(address) ? "loopback" : "address";
    }
}
