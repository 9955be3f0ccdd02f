using System.Text;
using System.Text.RegularExpressions;
using System.Text.Unicode;

namespace Example;

/// <summary>spec/token-file.md: the contents. The path's syntax is not checked here.</summary>
static class TokenFile
{
    const int MaxBytes = 16_384;
    static readonly Regex Grammar = new(@"\A[A-Za-z0-9._~+/-]+=*\z");

    public static string Parse(ReadOnlySpan<byte> bytes)
    {
        if (bytes.Length > MaxBytes) throw new Failure("too-large");
        if (!Utf8.IsValid(bytes)) throw new Failure("encoding");
        var bom = Encoding.UTF8.Preamble;
        var token = Encoding.UTF8.GetString(bytes.StartsWith(bom) ? bytes[bom.Length..] : bytes).Trim();
        if (!Grammar.IsMatch(token)) throw new Failure("grammar");
        return token.Length >= 32 ? token : throw new Failure("too-short");
    }

    public static string Read(string path)
    {
        try
        {
            using var file = File.OpenRead(path);
            var bytes = new byte[MaxBytes + 1];
            return Parse(bytes.AsSpan(0, file.ReadAtLeast(bytes, bytes.Length, throwOnEndOfStream: false)));
        }
        catch (Exception error)
        {
            throw new Failure(error switch
            {
                Failure => "token-invalid",
                FileNotFoundException or DirectoryNotFoundException => "token-missing",
                _ => "token-unreadable",
            });
        }
    }
}
