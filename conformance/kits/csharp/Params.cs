#nullable enable
using System;
using System.Collections.Generic;
using System.Text.Json;
using System.Text.Json.Nodes;
using System.Text.Json.Serialization;

namespace Wiregate;

/// <summary>An op's parameters.</summary>
public sealed class Params(JsonObject members)
{
    /// <summary>Null both for JSON's null and for a member that is absent; Has tells them apart.</summary>
    public JsonNode? this[string name] => members[name];

    public bool Has(string name) => members.ContainsKey(name);

    /// <summary>The member as a T, whose properties are snake_case on the wire.</summary>
    public T Get<T>(string name) => Has(name)
        ? members[name].Deserialize<T>(Json.Options)!
        : throw new KeyNotFoundException($"the op has no parameter named {name}");

    public string Text(string name) => Get<string>(name);

    /// <summary>The bytes that travel as name_b64.</summary>
    public byte[] Bytes(string name) => Convert.FromBase64String(Text($"{name}_b64"));
}

static class Json
{
    public const int MaxDepth = 1000;

    public static readonly JsonSerializerOptions Options = new(JsonSerializerOptions.Default)
    {
        PropertyNamingPolicy = JsonNamingPolicy.SnakeCaseLower,
        DefaultIgnoreCondition = JsonIgnoreCondition.WhenWritingNull,
        MaxDepth = MaxDepth,
    };

    /// <summary>A null property is left out, and a byte[] under Y leaves as y_b64.</summary>
    public static JsonObject Encode(object? result)
    {
        var encoded = JsonSerializer.SerializeToNode(result, Options)?.AsObject() ?? new();
        foreach (var property in result?.GetType().GetProperties() ?? [])
        {
            var name = JsonNamingPolicy.SnakeCaseLower.ConvertName(property.Name);
            if (property.PropertyType != typeof(byte[]) || encoded[name] is not { } base64) continue;
            encoded.Remove(name);
            encoded[$"{name}_b64"] = base64;
        }
        return encoded;
    }
}
