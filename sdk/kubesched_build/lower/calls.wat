;; The module's exports: `_start`, and each hook as one call of a method of the runtime.
;;
;; adapters.py explains the import modules, and fills in the three `hook` markers.
(module
  (import "wasi_snapshot_preview1" "args_get" (func $args_get (param i32 i32) (result i32)))
  (import "wasi_snapshot_preview1" "args_sizes_get" (func $args_sizes_get (param i32 i32) (result i32)))
  (import "wasi_snapshot_preview1" "environ_get" (func $environ_get (param i32 i32) (result i32)))
  (import "wasi_snapshot_preview1" "environ_sizes_get" (func $environ_sizes_get (param i32 i32) (result i32)))
  (import "wasi_snapshot_preview1" "proc_exit" (func $proc_exit (param i32)))

  (import "guest" "memory" (memory 0))
  (import "guest" "calloc" (func $calloc (param i32 i32) (result i32)))
  (import "guest" "free" (func $free (param i32)))
  (import "guest" "Py_DecRef" (func $Py_DecRef (param i32)))
  (import "guest" "Py_GetConstant" (func $Py_GetConstant (param i32) (result i32)))
  (import "guest" "PyBytes_AsString" (func $PyBytes_AsString (param i32) (result i32)))
  (import "guest" "PyBytes_FromStringAndSize" (func $PyBytes_FromStringAndSize (param i32 i32) (result i32)))
  (import "guest" "PyErr_Clear" (func $PyErr_Clear))
  (import "guest" "PyErr_Occurred" (func $PyErr_Occurred (result i32)))
  (import "guest" "PyGILState_Ensure" (func $PyGILState_Ensure (result i32)))
  (import "guest" "PyImport_AddModule" (func $PyImport_AddModule (param i32) (result i32)))
  (import "guest" "PyLong_AsLongLong" (func $PyLong_AsLongLong (param i32) (result i64)))
  (import "guest" "PyModule_AddFunctions" (func $PyModule_AddFunctions (param i32 i32) (result i32)))
  (import "guest" "PyObject_GetAttrString" (func $PyObject_GetAttrString (param i32 i32) (result i32)))
  (import "guest" "PyObject_Vectorcall" (func $PyObject_Vectorcall (param i32 i32 i32 i32) (result i32)))
  (import "guest" "PyUnicode_AsUTF8AndSize" (func $PyUnicode_AsUTF8AndSize (param i32 i32) (result i32)))

  (import "guest" "host.None" (global $None (mut i32)))
  (import "guest" "image.restore" (func $restore))
  (import "guest" "image.notice_preloaded" (func $notice_preloaded))
  (import "guest" "budget.fuel" (global $fuel (mut i32)))
  (import "guest" "budget.flags" (global $flags (mut i32)))
  (import "guest" "budget.TANK" (global $TANK i32))
  (import "guest" "budget.RUNNING" (global $RUNNING i32))
  (import "guest" "budget.HAS_POD" (global $HAS_POD i32))
  (import "guest" "budget.notice_trap" (func $notice_trap))
  (import "guest" "budget.begin_cycle" (func $begin_cycle))
  (import "guest" "budget.end_call" (func $end_call (result i32)))
  (import "guest" "budget.is_refusing" (func $is_refusing (result i32)))
  (import "guest" "budget.is_spoilt" (func $is_spoilt (result i32)))
  (import "guest" "budget.is_wary" (func $is_wary (result i32)))
  (import "guest" "budget.spoil" (func $spoil))
  (import "guest" "budget.healed" (func $healed))
  (import "guest" "budget.fail" (func $fail (param i32 i32)))
  (import "guest" "budget.fail_with" (func $fail_with (param i32)))
  (import "guest" "budget.send_reason" (func $send_reason))
  (import "guest" "budget.print_reason" (func $print_reason))

  (import "methods" "host" (global $host_functions i32))
  (import "methods" "budget" (global $budget_functions i32))
  (import "space" "8" (global $cell i32))
  (import "space" "8" (global $connect_arguments i32))
  (import "space" "4" (global $admit i32))
  (import "text" "wit_world.imports.host" (global $bindings_name i32))
  (import "text" "_kubesched_budget" (global $budget_name i32))
  (import "text" "kubesched_build.guest.entry" (global $entry_name i32))
  (import "text" "connect" (global $connect_name i32))
  (import "text" "start" (global $start_name i32))
  (import "text" "admit" (global $admit_name i32))
  (import "text" "the plugin ran out of memory or stack, and could not report where" (global $last_resort i32))
  (;hook names;)

  ;; A hook's turn: what it has to do with a pod's cycle.
  (global $APART i32 (i32.const 0))
  (global $BEGINS i32 (i32.const 1))
  (global $CONTINUES i32 (i32.const 2))

  ;; Hooks

  ;; Calls the method at an address, which returns an int or None. The runtime turns exceptions into
  ;; statuses. If even that fails, or the call was stopped, the result is $failure.
  (func $call_hook (param $method i32) (param $turn i32) (param $needs i32) (param $failure i64) (result i64)
    (local $object i32) (local $result i64)
    (if (global.get $flags)
      (then (if (i32.eqz (call $may_run (local.get $turn)))
        (then (call $send_reason) (return (local.get $failure))))))
    (local.set $needs (i32.or (local.get $needs) (global.get $RUNNING)))
    (global.set $flags (i32.or (global.get $flags) (local.get $needs)))
    (global.set $fuel (global.get $TANK))
    (local.set $object (call $PyObject_Vectorcall (i32.load (local.get $method)) (i32.const 0) (i32.const 0) (i32.const 0)))
    (block $answered
      (br_if $answered (i32.eq (local.get $object) (global.get $None)))
      (if (local.get $object)
        (then
          (local.set $result (call $PyLong_AsLongLong (local.get $object)))
          (call $Py_DecRef (local.get $object))
          (br_if $answered (i64.ne (local.get $result) (i64.const -1)))
          (br_if $answered (i32.eqz (call $PyErr_Occurred)))))
      (call $PyErr_Clear)
      (call $fail_with (global.get $last_resort))
      (call $spoil))
    (if (i32.eq (global.get $flags) (local.get $needs))
      (then (global.set $flags (i32.const 0)) (return (local.get $result))))
    (if (call $end_call) (then (call $send_reason) (return (local.get $failure))))
    (local.get $result))

  ;; After a call was stopped, the rest of its cycle is refused: the scheduler has other nodes' calls
  ;; under way, and each would take as long, or find the cycle's state gone.
  (func $may_run (param $turn i32) (result i32)
    (call $notice_trap)
    (if (i32.and (i32.eq (local.get $turn) (global.get $CONTINUES)) (call $is_refusing))
      (then (return (i32.const 0))))
    (if (call $is_spoilt) (then (if (i32.eqz (call $begin)) (then (return (i32.const 0))))))
    (if (i32.eq (local.get $turn) (global.get $BEGINS))
      (then
        (call $begin_cycle)
        (if (call $is_wary)
          (then (drop (call $call_hook (global.get $admit) (global.get $APART) (global.get $HAS_POD) (i64.const 0)))))
        (return (i32.eqz (call $is_refusing)))))
    (i32.const 1))

  (;hook exports;)

  ;; Starting, and starting again

  (func $require (param $pointer i32) (result i32)
    (if (i32.eqz (local.get $pointer))
      (then (call $fail_with (global.get $last_resort)) (call $print_reason) (unreachable)))
    (local.get $pointer))

  (func $attribute (param $object i32) (param $name i32) (result i32)
    (call $require (call $PyObject_GetAttrString (local.get $object) (local.get $name))))

  (func $find (param $runtime i32) (param $name i32) (param $to i32)
    (i32.store (local.get $to) (call $attribute (local.get $runtime) (local.get $name))))

  (func $add_functions (param $module_name i32) (param $functions i32)
    (drop (call $require (i32.eqz (call $PyModule_AddFunctions
      (call $PyImport_AddModule (local.get $module_name)) (local.get $functions))))))

  ;; Returns the module's arguments, or else its environment, as bytes. A NUL ends each entry.
  (func $strings (param $of_environment i32) (result i32)
    (local $pointers i32) (local $bytes i32)
    (drop (if (result i32) (local.get $of_environment)
      (then (call $environ_sizes_get (global.get $cell) (i32.add (global.get $cell) (i32.const 4))))
      (else (call $args_sizes_get (global.get $cell) (i32.add (global.get $cell) (i32.const 4))))))
    (local.set $pointers (call $require (call $calloc (i32.load (global.get $cell)) (i32.const 4))))
    (local.set $bytes (call $require
      (call $PyBytes_FromStringAndSize (i32.const 0) (i32.load offset=4 (global.get $cell)))))
    (drop (if (result i32) (local.get $of_environment)
      (then (call $environ_get (local.get $pointers) (call $PyBytes_AsString (local.get $bytes))))
      (else (call $args_get (local.get $pointers) (call $PyBytes_AsString (local.get $bytes))))))
    (call $free (local.get $pointers))
    (local.get $bytes))

  ;; Returns to the snapshot and constructs the plugin. Returns whether that worked.
  (func $begin (result i32)
    (local $runtime i32) (local $reason i32)
    (global.set $flags (i32.or (global.get $flags) (global.get $RUNNING)))
    (global.set $fuel (global.get $TANK))
    (call $restore)
    (drop (call $PyGILState_Ensure))  ;; There is one thread, so it keeps the lock for good.
    (global.set $None (call $Py_GetConstant (i32.const 0)))
    (call $add_functions (global.get $bindings_name) (global.get $host_functions))
    (call $add_functions (global.get $budget_name) (global.get $budget_functions))
    (i32.store (global.get $connect_arguments) (call $strings (i32.const 0)))
    (i32.store offset=4 (global.get $connect_arguments) (call $strings (i32.const 1)))
    (local.set $runtime (call $require (call $PyObject_Vectorcall
      (call $attribute (call $PyImport_AddModule (global.get $entry_name)) (global.get $connect_name))
      (global.get $connect_arguments) (i32.const 2) (i32.const 0))))
    (local.set $reason (call $require (call $PyObject_Vectorcall
      (call $attribute (local.get $runtime) (global.get $start_name)) (i32.const 0) (i32.const 0) (i32.const 0))))
    (if (i32.ne (local.get $reason) (global.get $None))
      (then (call $fail
        (call $require (call $PyUnicode_AsUTF8AndSize (local.get $reason) (global.get $cell)))
        (i32.load (global.get $cell)))))
    (call $find (local.get $runtime) (global.get $admit_name) (global.get $admit))
    (;hook lookups;)
    (if (call $end_call) (then (return (i32.const 0))))
    (call $healed)
    (i32.const 1))

  (func $_start (export "_start")
    (call $notice_preloaded)
    (if (i32.eqz (call $begin)) (then (call $print_reason) (call $proc_exit (i32.const 1))))))
