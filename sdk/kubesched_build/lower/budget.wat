;; Ends a call that has done too much work. docs/abi.md gives the whole design.
;;
;; Metered code (meter.py) takes from $fuel, and calls `tick` when that is below zero. A tick can
;; come in any loop, so like a signal handler it does not allocate or touch an object. It sends
;; Python a signal, and guest/budget.py does the rest through the `budget#` functions.
(module
  (import "k8s.io/klog" "severity" (func $severity (result i32)))
  (import "k8s.io/scheduler" "currentPod" (func $currentPod (param i32 i32) (result i32)))
  (import "k8s.io/scheduler" "result.status_reason" (func $status_reason (param i32 i32)))
  (import "wasi_snapshot_preview1" "fd_write" (func $fd_write (param i32 i32 i32 i32) (result i32)))

  (import "guest" "memory" (memory 0))
  (import "guest" "__stack_pointer" (global $stack_pointer (mut i32)))
  (import "guest" "memmem" (func $memmem (param i32 i32 i32 i32) (result i32)))
  (import "guest" "strlen" (func $strlen (param i32) (result i32)))
  (import "guest" "Py_GetConstant" (func $Py_GetConstant (param i32) (result i32)))
  (import "guest" "PyBool_FromLong" (func $PyBool_FromLong (param i32) (result i32)))
  (import "guest" "PyBytes_FromStringAndSize" (func $PyBytes_FromStringAndSize (param i32 i32) (result i32)))
  (import "guest" "PyErr_CheckSignals" (func $PyErr_CheckSignals (result i32)))
  (import "guest" "PyErr_Clear" (func $PyErr_Clear))
  (import "guest" "PyErr_SetInterruptEx" (func $PyErr_SetInterruptEx (param i32) (result i32)))
  (import "guest" "PyGC_Disable" (func $PyGC_Disable (result i32)))
  (import "guest" "PyLong_FromLong" (func $PyLong_FromLong (param i32) (result i32)))
  (import "guest" "PyMemoryView_FromMemory" (func $PyMemoryView_FromMemory (param i32 i32 i32) (result i32)))
  (import "guest" "PyUnicode_AsUTF8AndSize" (func $PyUnicode_AsUTF8AndSize (param i32 i32) (result i32)))
  (import "guest" "PyUnicode_FromString" (func $PyUnicode_FromString (param i32) (result i32)))

  (import "value" "budget" (global $budget i32))  ;; In ticks, each about a millisecond's work.
  (import "value" "mark" (global $mark i32))  ;; The text that ends the reason of a stopped call.
  (import "space" "16" (global $cell i32))
  (import "lasting" "2048" (global $reason i32))  ;; Its size, and then why a call was last stopped.
  (import "lasting" "16384" (global $notes i32))
  (import "text" "the plugin trapped" (global $trapped i32))
  (import "text" "OverBudget: the plugin could not be interrupted" (global $stuck i32))

  (global $TANK (export "budget.TANK") i32 (i32.const 1_000_000))  ;; The fuel of one tick.
  (global $SIGXCPU i32 (i32.const 24))
  (global $LEAST_SHORT_BUDGET i32 (i32.const 10))
  (global $LEAST_GRACE i32 (i32.const 20))

  (global $fuel (export "budget.fuel") (mut i32) (i32.const 0))
  (global $ticks (mut i32) (i32.const 0))
  (global $trap_at (mut i32) (i32.const 0))
  (global $longest (mut i32) (i32.const 0))  ;; The most ticks of any hook that was not stopped.

  ;; None is set between the calls of a healthy instance.
  (global $flags (export "budget.flags") (mut i32) (i32.const 0))
  ;; For one call:
  (global $RUNNING (export "budget.RUNNING") i32 (i32.const 1))  ;; Still set after a trap.
  (global $HAS_POD (export "budget.HAS_POD") i32 (i32.const 2))
  (global $TICKED i32 (i32.const 4))
  (global $POD_SEEN i32 (i32.const 8))
  (global $OVERDUE i32 (i32.const 16))
  (global $FAILED i32 (i32.const 32))
  (global $DYING i32 (i32.const 64))
  (global $OF_A_CALL i32 (i32.const 127))
  ;; Until the next cycle:
  (global $REFUSING i32 (i32.const 128))
  (global $SUSPECT i32 (i32.const 256))
  ;; Until further notice:
  (global $SPOILT i32 (i32.const 512))
  (global $WARY i32 (i32.const 1024))  ;; There are notes.

  (func $is (param $flag i32) (result i32)
    (i32.ne (i32.and (global.get $flags) (local.get $flag)) (i32.const 0)))
  (func $set (param $flag i32)
    (global.set $flags (i32.or (global.get $flags) (local.get $flag))))
  (func $clear (param $flag i32)
    (global.set $flags (i32.and (global.get $flags) (i32.xor (local.get $flag) (i32.const -1)))))
  (func $max (param i32 i32) (result i32)
    (select (local.get 0) (local.get 1) (i32.gt_u (local.get 0) (local.get 1))))

  ;; Counting

  (func (export "budget.copy") (param i32 i32) (param $size i32)
    (global.set $fuel (i32.sub (global.get $fuel) (i32.shr_u (local.get $size) (i32.const 2))))
    (memory.copy (local.get 0) (local.get 1) (local.get $size)))
  (func (export "budget.fill") (param i32 i32) (param $size i32)
    (global.set $fuel (i32.sub (global.get $fuel) (i32.shr_u (local.get $size) (i32.const 2))))
    (memory.fill (local.get 0) (local.get 1) (local.get $size)))

  (func (export "budget.tick")
    (global.set $ticks (i32.add (global.get $ticks)
      (i32.div_u (i32.sub (global.get $TANK) (global.get $fuel)) (global.get $TANK))))
    (global.set $fuel (global.get $TANK))
    (call $set (global.get $TICKED))
    ;; Go cannot preempt wasm. Until some host call, its collector would hold up the whole process.
    (drop (call $severity))
    ;; A function that calls no other keeps its frame below the pointer.
    (global.set $stack_pointer (i32.sub (global.get $stack_pointer) (i32.const 256)))
    (if (call $is (global.get $OVERDUE))
      (then (if (i32.ge_u (global.get $ticks) (global.get $trap_at)) (then (call $trap))))
      (else (if (call $is_due) (then
        (call $set (global.get $OVERDUE))
        (call $allow_grace)
        (drop (call $PyErr_SetInterruptEx (global.get $SIGXCPU)))))))
    (global.set $stack_pointer (i32.add (global.get $stack_pointer) (i32.const 256))))

  (func $allow_grace
    (global.set $trap_at (i32.add (global.get $ticks)
      (call $max (i32.div_u (global.get $ticks) (i32.const 10)) (global.get $LEAST_GRACE)))))

  ;; A pod that was stopped before gets only twice what any other pod has needed.
  (func $is_due (result i32)
    (if (i32.ge_u (global.get $ticks) (global.get $budget)) (then (return (i32.const 1))))
    (if (i32.lt_u (global.get $ticks)
          (call $max (i32.shl (global.get $longest) (i32.const 1)) (global.get $LEAST_SHORT_BUDGET)))
      (then (return (i32.const 0))))
    (if (i32.or (call $is (global.get $POD_SEEN)) (i32.eqz (call $is (global.get $HAS_POD))))
      (then (return (i32.const 0))))
    (call $set (global.get $POD_SEEN))
    (i32.or (call $is (global.get $SUSPECT)) (call $pod_has_mark)))

  ;; The scheduler writes a reason into the pod's status, and so tells every other instance.
  ;; The pod is read into the unused part of the stack.
  (func $pod_has_mark (result i32)
    (local $room i32) (local $size i32)
    (local.set $room (i32.shr_u (global.get $stack_pointer) (i32.const 1)))
    (if (i32.gt_u (local.tee $size (call $currentPod (i32.const 0) (local.get $room))) (local.get $room))
      (then (return (i32.const 0))))
    (i32.ne (i32.const 0)
      (call $memmem (i32.const 0) (local.get $size) (global.get $mark) (call $strlen (global.get $mark)))))

  ;; The instance is lost anyway, so Python's handler may as well try to name the line from here.
  ;; The host shows what was printed with the trap.
  (func $trap
    (if (i32.eqz (call $is (i32.or (global.get $DYING) (global.get $FAILED))))
      (then
        (call $set (global.get $DYING))
        (call $allow_grace)
        (drop (call $PyGC_Disable))
        (call $PyErr_Clear)
        (drop (call $PyErr_CheckSignals))))
    (if (i32.eqz (call $is (global.get $FAILED))) (then (call $fail_with (global.get $stuck))))
    (call $print_reason)
    (unreachable))

  ;; The reason

  (func $fail (export "budget.fail") (param $text i32) (param $size i32)
    (if (i32.gt_u (local.get $size) (i32.const 2044)) (then (local.set $size (i32.const 2044))))
    (i32.store (global.get $reason) (local.get $size))
    (memory.copy (i32.add (global.get $reason) (i32.const 4)) (local.get $text) (local.get $size))
    (call $set (i32.or (global.get $FAILED) (global.get $REFUSING))))

  (func $fail_with (export "budget.fail_with") (param $text i32)
    (call $fail (local.get $text) (call $strlen (local.get $text))))

  (func (export "budget.send_reason")
    (call $status_reason (i32.add (global.get $reason) (i32.const 4)) (i32.load (global.get $reason))))

  (func $print_reason (export "budget.print_reason")
    (i32.store (global.get $cell) (i32.add (global.get $reason) (i32.const 4)))
    (i32.store offset=4 (global.get $cell) (i32.load (global.get $reason)))
    (drop (call $fd_write (i32.const 2) (global.get $cell) (i32.const 1) (i32.add (global.get $cell) (i32.const 8)))))

  ;; Around a call. calls.wat skips these while there is nothing for them to do.

  (func (export "budget.notice_trap")
    (if (call $is (global.get $RUNNING))
      (then
        (global.set $fuel (global.get $TANK))
        (if (i32.eqz (call $is (global.get $FAILED))) (then (call $fail_with (global.get $trapped))))
        (call $set (global.get $SPOILT))
        (drop (call $end_call)))))

  (func (export "budget.begin_cycle")
    (call $clear (i32.or (global.get $REFUSING) (global.get $SUSPECT))))

  ;; Returns whether the call was stopped, whatever it went on to answer.
  (func $end_call (export "budget.end_call") (result i32)
    (call $is (global.get $FAILED))
    (call $reset_ticks)
    (call $clear (global.get $OF_A_CALL)))

  (func $reset_ticks
    (if (i32.gt_u (call $is (global.get $HAS_POD)) (call $is (i32.or (global.get $OVERDUE) (global.get $FAILED))))
      (then (global.set $longest (call $max (global.get $longest) (global.get $ticks)))))
    (global.set $ticks (i32.const 0))
    (call $clear (global.get $POD_SEEN)))

  (func (export "budget.is_refusing") (result i32) (call $is (global.get $REFUSING)))
  (func (export "budget.is_spoilt") (result i32) (call $is (global.get $SPOILT)))
  (func (export "budget.is_wary") (result i32) (call $is (global.get $WARY)))
  (func (export "budget.healed") (call $clear (global.get $SPOILT)))
  (func $spoil (export "budget.spoil") (call $set (global.get $SPOILT)))

  ;; For Python. `Adapter` in guest/budget.py says what each does.

  (func $None (result i32) (call $Py_GetConstant (i32.const 0)))

  (func (export "budget#renew") (param i32 i32) (result i32)
    (if (global.get $ticks) (then (if (i32.eqz (call $is (global.get $OVERDUE))) (then (call $reset_ticks)))))
    (call $None))

  (func (export "budget#milliseconds") (param i32 i32) (result i32)
    (call $PyLong_FromLong (global.get $budget)))

  (func (export "budget#overdue_after") (param i32 i32) (result i32)
    (call $PyLong_FromLong (select (global.get $ticks) (i32.const 0) (call $is (global.get $OVERDUE)))))

  (func (export "budget#mark") (param i32 i32) (result i32)
    (call $PyUnicode_FromString (global.get $mark)))

  (func (export "budget#has_pod") (param i32 i32) (result i32)
    (call $PyBool_FromLong (call $is (global.get $HAS_POD))))

  (func (export "budget#fail") (param i32) (param $args i32) (param i32) (result i32)
    (local $text i32)
    (if (i32.eqz (local.tee $text (call $PyUnicode_AsUTF8AndSize (i32.load (local.get $args)) (global.get $cell))))
      (then (return (i32.const 0))))
    (call $fail (local.get $text) (i32.load (global.get $cell)))
    (call $None))

  (func (export "budget#reason") (param i32 i32) (result i32)
    (call $PyBytes_FromStringAndSize (i32.add (global.get $reason) (i32.const 4)) (i32.load (global.get $reason))))

  (func (export "budget#spoil") (param i32 i32) (result i32)
    (call $spoil)
    (call $None))

  (func (export "budget#suspect") (param i32 i32) (result i32)
    (call $set (global.get $SUSPECT))
    (call $None))

  (func (export "budget#notes") (param i32 i32) (result i32)
    (call $set (global.get $WARY))
    (call $PyMemoryView_FromMemory (global.get $notes) (i32.const 16384) (i32.const 0x200)))  ;; Writable.

  (func (export "budget#relax") (param i32 i32) (result i32)
    (call $clear (global.get $WARY))
    (call $None)))
