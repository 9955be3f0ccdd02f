#nullable enable
using System;
using System.Diagnostics.Tracing;
using System.Linq;
using System.Net;
using System.Net.Sockets;

namespace Wiregate;

/// <summary>Passes the runtime's own events to the instance whose code caused them. It cannot stop one.</summary>
sealed class Diagnostics : EventListener
{
    const EventKeywords ThreadTransfer = (EventKeywords)0x10;
    const int OfATimer = 1;

    protected override void OnEventSourceCreated(EventSource source)
    {
        if (source.Name is "System.Net.Sockets" or "System.Net.NameResolution")
            EnableEvents(source, EventLevel.Informational);
        else if (source.Name is "System.Diagnostics.Eventing.FrameworkEventSource")
            EnableEvents(source, EventLevel.Informational, ThreadTransfer);
    }

    protected override void OnEventWritten(EventWrittenEventArgs written)
    {
        if (Instance.Current.Value is not { } instance) return;
        switch (written.EventName, written.Payload)
        {
            case ("ThreadTransferSend", [_, OfATimer, _, _, int afterMs, ..]) when instance.Clock is VirtualClock clock:
                instance.RealTimers.Note(afterMs, clock.GetTimestamp());
                break;
            case ("ResolutionStart", [string host]) when !IPAddress.TryParse(host, out _):
                instance.OnLookup?.Invoke(host);
                break;
            case ("ConnectStart", [string address]) when Parse(address) is { } end:
                instance.OnDial?.Invoke(end);
                break;
        }
    }

    // A SocketAddress as text: its family, its size, and the bytes after the family's two.
    static IPEndPoint? Parse(string text)
    {
        if (text.Split(':') is not [("InterNetwork" or "InterNetworkV6") and var family, var size, var bytes]) return null;
        var address = new SocketAddress(Enum.Parse<AddressFamily>(family), int.Parse(size));
        bytes.Trim('{', '}').Split(',').Select(byte.Parse).ToArray().CopyTo(address.Buffer[2..]);
        var end = (IPEndPoint)new IPEndPoint(IPAddress.Any, 0).Create(address);
        return end.Address.IsIPv4MappedToIPv6 ? new IPEndPoint(end.Address.MapToIPv4(), end.Port) : end;
    }
}
