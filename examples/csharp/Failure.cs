namespace Example;

/// <summary>Something was refused or went wrong. The reason is one of the spec's words.</summary>
sealed class Failure(string reason) : Exception(reason)
{
    public string Reason { get; } = reason;
}
