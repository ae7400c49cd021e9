;; SQLite reads 'now' from libc, where the checks of guest/truth.py cannot see it.
(module
  (import "wasi_snapshot_preview1" "clock_time_get" (func $clock_time_get (param i32 i64 i32) (result i32)))
  (import "guest" "memory" (memory 0))
  (import "guest" "Py_GetConstant" (func $Py_GetConstant (param i32) (result i32)))
  (import "guest" "budget.fail_with" (func $fail_with (param i32)))
  (import "text" "NeedsServe: SQL reads the date, and the wasm scheduler has no real clock; run the plugin with `kubesched serve`" (global $reason i32))
  (import "space" "8" (global $cell i32))
  (import "space" "4" (global $is_false i32))

  (func (export "budget#refuse_date") (param i32 i32) (result i32)
    (i32.store (global.get $is_false) (i32.const 1))
    (call $Py_GetConstant (i32.const 0)))

  (func (export "gettimeofday") (param $result i32) (param i32) (result i32)
    (local $microseconds i64)
    (if (i32.load (global.get $is_false))
      (then (call $fail_with (global.get $reason)))
      (else
        (drop (call $clock_time_get (i32.const 0) (i64.const 1000) (global.get $cell)))
        (local.set $microseconds (i64.div_u (i64.load (global.get $cell)) (i64.const 1000)))))
    (i64.store (local.get $result) (i64.div_u (local.get $microseconds) (i64.const 1_000_000)))
    (i64.store offset=8 (local.get $result) (i64.rem_u (local.get $microseconds) (i64.const 1_000_000)))
    (i32.const 0)))
