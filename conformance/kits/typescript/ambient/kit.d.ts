// Compiled from wiregate-kit.ts by `python -m tests.kits.node_build`. Do not edit.
export type Params = Record<string, any>;
export type Result = Record<string, unknown> | void;
export type Op = (params: Params) => Result | Promise<Result>;
/** The implementation said no. Any other exception, unless listed in `refusals`, is an error. */
export declare class Refused extends Error {
    readonly reason: string | undefined;
    constructor(reason?: string);
}
/** The implementation cannot do what this call asks. It never counts as a pass. */
export declare class Unsupported extends Error {
}
/** Give this to the code under test in place of Date.now and setTimeout. */
export interface Clock {
    now(): number;
    /** Returns a function that cancels the timer. */
    setTimeout(callback: () => void, delayMs: number): () => void;
}
export declare const systemClock: Clock;
/** Time that moves only when the runner says so. */
export declare class VirtualClock implements Clock {
    #private;
    constructor(now: number);
    now(): number;
    setTimeout(callback: () => void, delayMs: number): () => void;
    /** Fires what is due, in order, and returns when the remaining timers are due. */
    advance(to: number, settle?: () => Promise<unknown>): Promise<number[]>;
}
/** What one case lends to the implementation. */
export interface Instance {
    readonly clock: Clock;
    /** A sample from 0 to 1. */
    jitter(): number;
    emit(event: string, data?: Record<string, unknown>): void;
}
/**
 * A class that is built for each case. Its methods are its role's ops, except those that start
 * with `_` or `#`: `open(params)` comes first and `close()` last.
 */
export type Role = new (instance: Instance) => object;
export interface AdapterOptions {
    name: string;
    version: string;
    /** Pure ops. One that is undefined is unsupported. */
    ops?: Record<string, Op | undefined>;
    /** Stateful roles, such as `m1-client`. */
    roles?: Record<string, Role>;
    /** The implementation's own error classes that mean "no". Their `reason` is passed on. */
    refusals?: (abstract new (...args: any[]) => unknown)[];
    /** False if the implementation cannot take `instance.clock`; cases then run in real time. */
    virtualClock?: boolean;
    /** False if the implementation's randomness is not `instance.jitter`. */
    takesJitter?: boolean;
    /** Sees the parameters of each op of a role. */
    beforeOp?: (params: Params) => void;
}
/** The instance whose op started the code that is running now. */
export declare const currentInstance: () => Instance | undefined;
/** Runs work that belongs to no case. */
export declare const outsideInstances: <T>(work: () => T) => T;
/**
 * Lets runnable work run, and short real timers for up to `realMs`. True only if it is certain
 * that nothing more runs until a timer fires or bytes arrive.
 */
export declare function idle(realMs?: number): Promise<boolean>;
/** Answers the runner on standard input and output until it closes them. */
export declare function serve(options: AdapterOptions): void;
