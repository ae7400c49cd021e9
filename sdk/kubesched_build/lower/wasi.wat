;; The WASI 0.2 functions that libc imports, on WASI preview 1.
;;
;; There are no files and no network. Asking for either returns an error, so that Python raises
;; OSError. A result that does not fit one value is written at the last parameter, laid out as the
;; canonical ABI says: https://github.com/WebAssembly/component-model/blob/main/design/mvp/CanonicalABI.md
;;
;; A stream's handle is its file descriptor plus one, because libc takes 0 for "none".
(module
  (import "wasi_snapshot_preview1" "clock_time_get" (func $clock_time_get (param i32 i64 i32) (result i32)))
  (import "wasi_snapshot_preview1" "fd_write" (func $fd_write (param i32 i32 i32 i32) (result i32)))
  (import "wasi_snapshot_preview1" "poll_oneoff" (func $poll_oneoff (param i32 i32 i32 i32) (result i32)))
  (import "wasi_snapshot_preview1" "proc_exit" (func $proc_exit (param i32)))
  (import "wasi_snapshot_preview1" "random_get" (func $random_get (param i32 i32) (result i32)))
  (import "guest" "malloc" (func $malloc (param i32) (result i32)))
  (import "guest" "memory" (memory 0))
  (import "space" "16" (global $cell i32))
  (import "space" "48" (global $subscription i32))
  (import "space" "32" (global $event i32))

  (func (export "drop") (param i32))

  (func $return_list (param $result i32) (param $items i32) (param $count i32)
    (i32.store (local.get $result) (local.get $items))
    (i32.store offset=4 (local.get $result) (local.get $count)))

  ;; `_start` gives Python the arguments itself. The plugin sees no variables.
  (func (export "wasi:cli/environment#get-arguments")
        (export "wasi:cli/environment#get-environment")
        (export "wasi:filesystem/preopens#get-directories")
        (param $result i32)
    (call $return_list (local.get $result) (i32.const 0) (i32.const 0)))

  (func (export "wasi:cli/exit#exit") (param $failed i32)
    (call $proc_exit (local.get $failed)))

  ;; libc asks for at most 256 bytes. If malloc fails they go to address 0, the far end of the
  ;; stack, which CPython's recursion check keeps unused.
  (func (export "wasi:random/random#get-random-bytes") (param $size i64) (param $result i32)
    (local $bytes i32)
    (local.set $bytes (call $malloc (i32.wrap_i64 (local.get $size))))
    (drop (call $random_get (local.get $bytes) (i32.wrap_i64 (local.get $size))))
    (call $return_list (local.get $result) (local.get $bytes) (i32.wrap_i64 (local.get $size))))

  ;; Clocks

  (func $nanoseconds (param $clock i32) (result i64)
    (drop (call $clock_time_get (local.get $clock) (i64.const 1) (global.get $cell)))
    (i64.load (global.get $cell)))

  (func $return_time (param $result i32) (param $nanoseconds i64)
    (i64.store (local.get $result) (i64.div_u (local.get $nanoseconds) (i64.const 1_000_000_000)))
    (i64.store32 offset=8 (local.get $result) (i64.rem_u (local.get $nanoseconds) (i64.const 1_000_000_000))))

  (func (export "wasi:clocks/wall-clock#now") (param $result i32)
    (call $return_time (local.get $result) (call $nanoseconds (i32.const 0))))
  (func (export "wasi:clocks/wall-clock#resolution") (param $result i32)
    (call $return_time (local.get $result) (i64.const 1000)))
  (func (export "wasi:clocks/monotonic-clock#now") (result i64)
    (call $nanoseconds (i32.const 1)))
  (func (export "wasi:clocks/monotonic-clock#resolution") (result i64)
    (i64.const 1))

  ;; Waiting. Only a timer can be waited for, so subscribing to one sleeps, and all else is ready.

  (func $sleep (export "wasi:clocks/monotonic-clock#subscribe-duration") (param $nanoseconds i64) (result i32)
    (if (i64.gt_s (local.get $nanoseconds) (i64.const 0))
      (then
        (i32.store offset=16 (global.get $subscription) (i32.const 1))  ;; The monotonic clock.
        (i64.store offset=24 (global.get $subscription) (local.get $nanoseconds))
        (drop (call $poll_oneoff (global.get $subscription) (global.get $event) (i32.const 1) (global.get $cell)))))
    (i32.const 1))
  (func (export "wasi:clocks/monotonic-clock#subscribe-instant") (param i64) (result i32)
    (call $sleep (i64.sub (local.get 0) (call $nanoseconds (i32.const 1)))))
  (func (export "wasi:io/streams#[method]input-stream.subscribe")
        (export "wasi:io/streams#[method]output-stream.subscribe")
        (param i32) (result i32)
    (i32.const 1))
  (func (export "wasi:io/poll#[method]pollable.block") (param i32))

  (func (export "wasi:io/poll#poll") (param $pollables i32) (param $count i32) (param $result i32)
    (local $ready i32) (local $index i32)
    (local.set $ready (call $malloc (i32.shl (local.get $count) (i32.const 2))))
    (if (i32.eqz (local.get $ready)) (then (local.set $count (i32.const 0))))
    (loop $next
      (if (i32.lt_u (local.get $index) (local.get $count))
        (then
          (i32.store (i32.add (local.get $ready) (i32.shl (local.get $index) (i32.const 2))) (local.get $index))
          (local.set $index (i32.add (local.get $index) (i32.const 1)))
          (br $next))))
    (call $return_list (local.get $result) (local.get $ready) (local.get $count)))

  ;; Standard streams

  (func (export "wasi:cli/stdin#get-stdin") (result i32) (i32.const 1))
  (func (export "wasi:cli/stdout#get-stdout") (result i32) (i32.const 2))
  (func (export "wasi:cli/stderr#get-stderr") (result i32) (i32.const 3))

  ;; `none`
  (func (export "wasi:cli/terminal-stdin#get-terminal-stdin")
        (export "wasi:cli/terminal-stdout#get-terminal-stdout")
        (export "wasi:cli/terminal-stderr#get-terminal-stderr")
        (param $result i32)
    (i32.store8 (local.get $result) (i32.const 0)))

  ;; `err(closed)`, the end of input.
  (func (export "wasi:io/streams#[method]input-stream.read") (param i32 i64) (param $result i32)
    (i32.store8 (local.get $result) (i32.const 1))
    (i32.store8 offset=4 (local.get $result) (i32.const 1)))

  ;; `ok(a megabyte)`
  (func (export "wasi:io/streams#[method]output-stream.check-write") (param i32) (param $result i32)
    (i32.store8 (local.get $result) (i32.const 0))
    (i64.store offset=8 (local.get $result) (i64.const 0x100000)))

  (func (export "wasi:io/streams#[method]output-stream.write")
        (param $stream i32) (param $bytes i32) (param $size i32) (param $result i32)
    (call $return_list (global.get $cell) (local.get $bytes) (local.get $size))
    (drop (call $fd_write
      (i32.sub (local.get $stream) (i32.const 1))
      (global.get $cell) (i32.const 1)
      (i32.add (global.get $cell) (i32.const 8))))
    (i32.store8 (local.get $result) (i32.const 0)))

  (func (export "wasi:io/streams#[method]output-stream.blocking-flush") (param i32) (param $result i32)
    (i32.store8 (local.get $result) (i32.const 0)))

  ;; Sockets

  (func (export "wasi:sockets/instance-network#instance-network") (result i32) (i32.const 1))

  ;; `err(access-denied)`
  (func $deny (export "wasi:sockets/tcp-create-socket#create-tcp-socket")
              (export "wasi:sockets/udp-create-socket#create-udp-socket")
              (param i32) (param $result i32)
    (i32.store8 (local.get $result) (i32.const 1))
    (i32.store8 offset=4 (local.get $result) (i32.const 1)))

  (func (export "wasi:sockets/ip-name-lookup#resolve-addresses") (param i32 i32 i32) (param $result i32)
    (call $deny (i32.const 0) (local.get $result))))
