using System.Text.Json;
using System.Text.Json.Nodes;

namespace Example;

/// <summary>spec/retry.md.</summary>
static class Retry
{
    public static bool Eligible(string method, JsonNode? parameters) => method switch
    {
        "account/rateLimits/read" or "thread/list" or "thread/goal/get" or "model/list"
            or "permissionProfile/list" or "mcpServerStatus/list" => true,
        "account/read" => IsFalse(parameters, "refreshToken"),
        "skills/list" => IsFalse(parameters, "forceReload"),
        _ => false,
    };

    /// <summary>The wait before this retry, or null if there is to be none.</summary>
    public static TimeSpan? Wait(int retry, double sample) => retry > 3
        ? null
        : TimeSpan.FromMilliseconds(Math.Round((250 << (retry - 1)) * (0.8 + 0.4 * sample)));

    static bool IsFalse(JsonNode? parameters, string flag) =>
        (parameters as JsonObject)?[flag]?.GetValueKind() == JsonValueKind.False;
}

/// <summary>A well-formed reply: a result, which may be null, or an error.</summary>
sealed record Reply(JsonNode? Result, JsonNode? Error)
{
    public bool Overloaded => Error is not null && (long)Error["code"]! == -32001;

    /// <summary>Null if it is malformed.</summary>
    public static Reply? Parse(JsonObject message)
    {
        if (message.ContainsKey("result") == message.ContainsKey("error")) return null;
        if (message.ContainsKey("result")) return new(message["result"]?.DeepClone(), null);
        return message["error"] is JsonObject error
            && error["code"] is JsonValue code && code.TryGetValue<long>(out _)
            && error["message"]?.GetValueKind() == JsonValueKind.String
            ? new(null, error.DeepClone())
            : null;
    }
}
