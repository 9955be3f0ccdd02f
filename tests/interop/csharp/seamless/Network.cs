using System.Diagnostics;
using System.Net;
using System.Net.Sockets;
using System.Net.WebSockets;
using System.Security.Authentication;

namespace Example;

sealed record Probe(string State, int? Status, double DurationMs, long ObservedAtMs);

/// <summary>The way to one endpoint, for its handshake and its health checks.</summary>
sealed class Network(Uri uri, HttpMessageInvoker http) : IDisposable
{
    public static async Task<Network> To(Endpoint endpoint, CancellationToken cancel)
    {
        var uri = new Uri(endpoint.Url);
        var handler = new SocketsHttpHandler
        {
            AllowAutoRedirect = false,
            UseCookies = false,
            UseProxy = endpoint.Kind is not ("localhost" or "loopback"),
        };
        if (endpoint.Kind == "localhost")
        {
            var addresses = await Dns.GetHostAddressesAsync("localhost", cancel);
            if (addresses.Length == 0 || !addresses.All(IPAddress.IsLoopback)) throw new Failure("endpoint");
            handler.ConnectCallback = (_, stop) => Dial(addresses, uri.Port, stop);
        }
        return new(uri, new HttpMessageInvoker(handler));
    }

    public async Task<ClientWebSocket> Upgrade(string token, CancellationToken cancel)
    {
        var socket = new ClientWebSocket { Options = { CollectHttpResponseDetails = true, KeepAliveInterval = TimeSpan.Zero } };
        socket.Options.SetRequestHeader("Authorization", $"Bearer {token}");
        try
        {
            await socket.ConnectAsync(uri, http, cancel);
            return socket;
        }
        catch (WebSocketException error)
        {
            cancel.ThrowIfCancellationRequested();
            throw new Failure(error.InnerException?.InnerException is AuthenticationException ? "certificate"
                : (int)socket.HttpStatusCode switch { 0 => "network", 401 or 403 => "auth", _ => "upgrade" });
        }
    }

    public async Task<Probe> Get(string path, CancellationToken cancel)
    {
        var (watch, state, status) = (Stopwatch.StartNew(), "unreachable", (int?)null);
        try
        {
            var url = $"{uri.Scheme.Replace("ws", "http")}://{uri.Authority}{path}";
            using var response = await http.SendAsync(new(HttpMethod.Get, url), cancel);
            status = (int)response.StatusCode;
            state = status < 300 ? "healthy" : status < 400 ? "redirected" : "unhealthy";
        }
        catch (Exception error) when (error is HttpRequestException or OperationCanceledException)
        {
            if (cancel.IsCancellationRequested) state = "timed-out";
        }
        return new(state, status, watch.ElapsedMilliseconds, DateTimeOffset.UtcNow.ToUnixTimeMilliseconds());
    }

    public void Dispose() => http.Dispose();

    static async ValueTask<Stream> Dial(IPAddress[] addresses, int port, CancellationToken cancel)
    {
        for (var tried = 0; ; tried++)
        {
            var socket = new Socket(addresses[tried].AddressFamily, SocketType.Stream, ProtocolType.Tcp) { NoDelay = true };
            try
            {
                await socket.ConnectAsync(addresses[tried], port, cancel);
                return new NetworkStream(socket, ownsSocket: true);
            }
            catch (SocketException) when (tried + 1 < addresses.Length)
            {
                socket.Dispose();
            }
        }
    }
}
