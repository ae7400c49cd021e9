;; The host ABI (docs/abi.md), joined straight to CPython's C API.
;;
;; Each `host#NAME` export is a built-in Python function. calls.wat puts them in the bindings module,
;; over the generated functions of the same names. They follow CPython's convention: return a new
;; reference, or 0 with an exception set. So a failed allocation is a MemoryError, never a trap.
;; adapters.py explains the import modules.
(module
  (import "k8s.io/api" "node" (func $node (param i32 i32 i32 i32) (result i32)))
  (import "k8s.io/api" "nodeList" (func $nodeList (param i32 i32) (result i32)))
  (import "k8s.io/klog" "log" (func $log (param i32 i32 i32)))
  (import "k8s.io/klog" "logs" (func $logs (param i32 i32 i32 i32 i32)))
  (import "k8s.io/klog" "severity" (func $severity (result i32)))
  (import "k8s.io/scheduler" "currentNodeName" (func $currentNodeName (param i32 i32) (result i32)))
  (import "k8s.io/scheduler" "currentPod" (func $currentPod (param i32 i32) (result i32)))
  (import "k8s.io/scheduler" "filteredNodeList" (func $filteredNodeList (param i32 i32) (result i32)))
  (import "k8s.io/scheduler" "get_config" (func $get_config (param i32 i32) (result i32)))
  (import "k8s.io/scheduler" "handle.eventrecorder.eventf" (func $eventf (param i32 i32)))
  (import "k8s.io/scheduler" "handle.get_waiting_pod" (func $get_waiting_pod (param i32 i32 i32 i32)))
  (import "k8s.io/scheduler" "handle.reject_waiting_pod" (func $reject_waiting_pod (param i32 i32 i32 i32)))
  (import "k8s.io/scheduler" "nodeImageStates" (func $nodeImageStates (param i32 i32 i32 i32) (result i32)))
  (import "k8s.io/scheduler" "nodeScoreList" (func $nodeScoreList (param i32 i32) (result i32)))
  (import "k8s.io/scheduler" "nodeToStatusMap" (func $nodeToStatusMap (param i32 i32) (result i32)))
  (import "k8s.io/scheduler" "result.cluster_events" (func $cluster_events (param i32 i32)))
  (import "k8s.io/scheduler" "result.node_names" (func $node_names (param i32 i32)))
  (import "k8s.io/scheduler" "result.nominated_node_name" (func $nominated_node_name (param i32 i32)))
  (import "k8s.io/scheduler" "result.normalized_score_list" (func $normalized_score_list (param i32 i32)))
  (import "k8s.io/scheduler" "result.status_reason" (func $status_reason (param i32 i32)))
  (import "k8s.io/scheduler" "targetPod" (func $targetPod (param i32 i32) (result i32)))

  (import "guest" "memory" (memory 0))
  (import "guest" "calloc" (func $calloc (param i32 i32) (result i32)))
  (import "guest" "free" (func $free (param i32)))
  (import "guest" "Py_DecRef" (func $Py_DecRef (param i32)))
  (import "guest" "PyBool_FromLong" (func $PyBool_FromLong (param i32) (result i32)))
  (import "guest" "PyBytes_AsString" (func $PyBytes_AsString (param i32) (result i32)))
  (import "guest" "PyBytes_FromStringAndSize" (func $PyBytes_FromStringAndSize (param i32 i32) (result i32)))
  (import "guest" "_PyBytes_Resize" (func $PyBytes_Resize (param i32 i32) (result i32)))
  (import "guest" "PyErr_BadArgument" (func $PyErr_BadArgument (result i32)))
  (import "guest" "PyErr_NoMemory" (func $PyErr_NoMemory (result i32)))
  (import "guest" "PyErr_Occurred" (func $PyErr_Occurred (result i32)))
  (import "guest" "PyList_GetItem" (func $PyList_GetItem (param i32 i32) (result i32)))
  (import "guest" "PyList_Size" (func $PyList_Size (param i32) (result i32)))
  (import "guest" "PyLong_AsLong" (func $PyLong_AsLong (param i32) (result i32)))
  (import "guest" "PyLong_AsLongLong" (func $PyLong_AsLongLong (param i32) (result i64)))
  (import "guest" "PyLong_FromLong" (func $PyLong_FromLong (param i32) (result i32)))
  (import "guest" "PyTuple_GetItem" (func $PyTuple_GetItem (param i32 i32) (result i32)))
  (import "guest" "PyUnicode_AsUTF8AndSize" (func $PyUnicode_AsUTF8AndSize (param i32 i32) (result i32)))

  (import "space" "65536" (global $buffer i32))
  (import "space" "64" (global $hints i32))
  (import "space" "16" (global $cell i32))

  (global $buffer_size i32 (i32.const 65536))
  (global $None (export "host.None") (mut i32) (i32.const 0))  ;; Immortal, so it needs no reference counting.

  ;; Arguments

  ;; Returns the UTF-8 of a str, or 0. Its size is left in $cell.
  (func $utf8 (param $text i32) (result i32)
    (call $PyUnicode_AsUTF8AndSize (local.get $text) (global.get $cell)))

  ;; The same for a function whose only argument is a str.
  (func $only_text (param $args i32) (param $count i32) (result i32)
    (if (i32.ne (local.get $count) (i32.const 1)) (then (return (call $PyErr_BadArgument))))
    (call $PyUnicode_AsUTF8AndSize (i32.load (local.get $args)) (global.get $cell)))

  ;; Getters. Each has a number, which picks its import and its size hint.

  (func $ask (param $getter i32) (param $key i32) (param $key_size i32) (param $to i32) (param $limit i32) (result i32)
    (block (block (block (block (block (block (block (block (block (block
      (br_table 0 1 2 3 4 5 6 7 8 9 (local.get $getter)))
      (return (call $node (local.get $key) (local.get $key_size) (local.get $to) (local.get $limit))))
      (return (call $nodeImageStates (local.get $key) (local.get $key_size) (local.get $to) (local.get $limit))))
      (return (call $currentNodeName (local.get $to) (local.get $limit))))
      (return (call $currentPod (local.get $to) (local.get $limit))))
      (return (call $targetPod (local.get $to) (local.get $limit))))
      (return (call $nodeList (local.get $to) (local.get $limit))))
      (return (call $filteredNodeList (local.get $to) (local.get $limit))))
      (return (call $nodeToStatusMap (local.get $to) (local.get $limit))))
      (return (call $nodeScoreList (local.get $to) (local.get $limit))))
    (call $get_config (local.get $to) (local.get $limit)))

  (func (export "host#node") (param i32) (param $args i32) (param $count i32) (result i32)
    (call $get_by_name (i32.const 0) (local.get $args) (local.get $count)))
  (func (export "host#node_image_states") (param i32) (param $args i32) (param $count i32) (result i32)
    (call $get_by_name (i32.const 1) (local.get $args) (local.get $count)))
  (func (export "host#current_node_name") (param i32 i32) (result i32)
    (call $get (i32.const 2) (i32.const 0) (i32.const 0)))
  (func (export "host#current_pod") (param i32 i32) (result i32)
    (call $get (i32.const 3) (i32.const 0) (i32.const 0)))
  (func (export "host#target_pod") (param i32 i32) (result i32)
    (call $get (i32.const 4) (i32.const 0) (i32.const 0)))
  (func (export "host#node_list") (param i32 i32) (result i32)
    (call $get (i32.const 5) (i32.const 0) (i32.const 0)))
  (func (export "host#filtered_node_list") (param i32 i32) (result i32)
    (call $get (i32.const 6) (i32.const 0) (i32.const 0)))
  (func (export "host#node_to_status_map") (param i32 i32) (result i32)
    (call $get (i32.const 7) (i32.const 0) (i32.const 0)))
  (func (export "host#node_score_list") (param i32 i32) (result i32)
    (call $get (i32.const 8) (i32.const 0) (i32.const 0)))
  (func (export "host#config") (param i32 i32) (result i32)
    (call $get (i32.const 9) (i32.const 0) (i32.const 0)))

  (func $get_by_name (param $getter i32) (param $args i32) (param $count i32) (result i32)
    (local $name i32)
    (if (i32.eqz (local.tee $name (call $only_text (local.get $args) (local.get $count))))
      (then (return (i32.const 0))))
    (call $get (local.get $getter) (local.get $name) (i32.load (global.get $cell))))

  ;; Most values fit the one reused buffer, and are copied from it. Empty bytes are a singleton.
  (func $get (param $getter i32) (param $key i32) (param $key_size i32) (result i32)
    (local $size i32)
    (local.set $size (i32.load (call $hint (local.get $getter))))
    (if (i32.le_u (local.get $size) (global.get $buffer_size))
      (then
        (local.set $size (call $ask
          (local.get $getter) (local.get $key) (local.get $key_size) (global.get $buffer) (global.get $buffer_size)))
        (if (i32.le_u (local.get $size) (global.get $buffer_size))
          (then (return (call $PyBytes_FromStringAndSize (global.get $buffer) (local.get $size)))))))
    (call $get_large (local.get $getter) (local.get $key) (local.get $key_size) (local.get $size)))

  (func $hint (param $getter i32) (result i32)
    (i32.add (global.get $hints) (i32.shl (local.get $getter) (i32.const 2))))

  ;; A larger value is written straight into a bytes object. Its size, and a little more, is the
  ;; first guess next time, so that the host need not encode it twice.
  (func $get_large (param $getter i32) (param $key i32) (param $key_size i32) (param $limit i32) (result i32)
    (local $bytes i32) (local $size i32)
    (i32.store (call $hint (local.get $getter)) (i32.const 0))
    (loop $again
      (if (i32.eqz (local.tee $bytes (call $PyBytes_FromStringAndSize (i32.const 0) (local.get $limit))))
        (then (return (i32.const 0))))
      (local.set $size (call $ask
        (local.get $getter) (local.get $key) (local.get $key_size)
        (call $PyBytes_AsString (local.get $bytes)) (local.get $limit)))
      (if (i32.gt_u (local.get $size) (local.get $limit))
        (then
          (call $Py_DecRef (local.get $bytes))
          (local.set $limit (local.get $size))
          (br $again))))
    (i32.store (call $hint (local.get $getter))
      (i32.add (local.get $size) (i32.shr_u (local.get $size) (i32.const 4))))
    (i32.store (global.get $cell) (local.get $bytes))
    (drop (call $PyBytes_Resize (global.get $cell) (local.get $size)))  ;; Leaves 0 on failure.
    (i32.load (global.get $cell)))

  ;; The handle

  (func (export "host#reject_waiting_pod") (param i32) (param $args i32) (param $count i32) (result i32)
    (local $uid i32)
    (if (i32.eqz (local.tee $uid (call $only_text (local.get $args) (local.get $count))))
      (then (return (i32.const 0))))
    (i64.store (global.get $buffer) (i64.const 0))
    (call $reject_waiting_pod (local.get $uid) (i32.load (global.get $cell)) (global.get $buffer) (i32.const 8))
    (call $PyBool_FromLong (i32.load (global.get $buffer))))

  ;; The host returns no size. It writes zeros if there is no such pod, and nothing if the pod does
  ;; not fit. No message starts with 0xff, so finding that byte still there means "too small".
  (func (export "host#get_waiting_pod") (param i32) (param $args i32) (param $count i32) (result i32)
    (local $uid i32) (local $uid_size i32) (local $pod i32) (local $limit i32) (local $bytes i32)
    (if (i32.eqz (local.tee $uid (call $only_text (local.get $args) (local.get $count))))
      (then (return (i32.const 0))))
    (local.set $uid_size (i32.load (global.get $cell)))
    (local.set $limit (global.get $buffer_size))
    (loop $again
      (if (i32.eqz (local.tee $pod (call $calloc (local.get $limit) (i32.const 1))))
        (then (return (call $PyErr_NoMemory))))
      (i32.store8 (local.get $pod) (i32.const 0xff))
      (call $get_waiting_pod (local.get $uid) (local.get $uid_size) (local.get $pod) (local.get $limit))
      (if (i32.eq (i32.load8_u (local.get $pod)) (i32.const 0xff))
        (then
          (call $free (local.get $pod))
          (local.set $limit (i32.shl (local.get $limit) (i32.const 1)))
          (br $again))))
    (local.set $bytes (call $PyBytes_FromStringAndSize
      (local.get $pod) (call $pod_size (local.get $pod) (local.get $limit))))
    (call $free (local.get $pod))
    (local.get $bytes))

  ;; A Pod's fields are all messages: a one-byte tag, a varint size and the content. It ends at the
  ;; limit or at a zero tag. Looking for trailing zeros would not do, since a Pod can end in one.
  (func $pod_size (param $pod i32) (param $limit i32) (result i32)
    (local $end i32) (local $size i32) (local $shift i32) (local $byte i32)
    (block $found
      (loop $field
        (br_if $found (i32.ge_u (local.get $end) (local.get $limit)))
        (br_if $found (i32.eqz (i32.load8_u (i32.add (local.get $pod) (local.get $end)))))
        (local.set $size (i32.const 0))
        (local.set $shift (i32.const 0))
        (loop $varint
          (local.set $end (i32.add (local.get $end) (i32.const 1)))
          (br_if $found (i32.ge_u (local.get $end) (local.get $limit)))
          (local.set $byte (i32.load8_u (i32.add (local.get $pod) (local.get $end))))
          (local.set $size (i32.or (local.get $size)
            (i32.shl (i32.and (local.get $byte) (i32.const 0x7f)) (local.get $shift))))
          (local.set $shift (i32.add (local.get $shift) (i32.const 7)))
          (br_if $varint (i32.and (local.get $byte) (i32.const 0x80))))
        (local.set $end (i32.add (local.get $end) (i32.const 1)))
        (br_if $found (i32.gt_u (local.get $size) (i32.sub (local.get $limit) (local.get $end))))
        (local.set $end (i32.add (local.get $end) (local.get $size)))
        (br $field)))
    (local.get $end))

  ;; Results and events

  (func (export "host#set_status_reason") (param i32) (param $args i32) (param $count i32) (result i32)
    (local $text i32)
    (if (i32.eqz (local.tee $text (call $only_text (local.get $args) (local.get $count))))
      (then (return (i32.const 0))))
    (call $status_reason (local.get $text) (i32.load (global.get $cell)))
    (global.get $None))

  (func (export "host#set_nominated_node_name") (param i32) (param $args i32) (param $count i32) (result i32)
    (local $text i32)
    (if (i32.eqz (local.tee $text (call $only_text (local.get $args) (local.get $count))))
      (then (return (i32.const 0))))
    (call $nominated_node_name (local.get $text) (i32.load (global.get $cell)))
    (global.get $None))

  (func (export "host#set_node_names") (param i32) (param $args i32) (param $count i32) (result i32)
    (local $text i32)
    (if (i32.eqz (local.tee $text (call $only_text (local.get $args) (local.get $count))))
      (then (return (i32.const 0))))
    (call $node_names (local.get $text) (i32.load (global.get $cell)))
    (global.get $None))

  (func (export "host#set_normalized_score_list") (param i32) (param $args i32) (param $count i32) (result i32)
    (local $text i32)
    (if (i32.eqz (local.tee $text (call $only_text (local.get $args) (local.get $count))))
      (then (return (i32.const 0))))
    (call $normalized_score_list (local.get $text) (i32.load (global.get $cell)))
    (global.get $None))

  (func (export "host#eventf") (param i32) (param $args i32) (param $count i32) (result i32)
    (local $text i32)
    (if (i32.eqz (local.tee $text (call $only_text (local.get $args) (local.get $count))))
      (then (return (i32.const 0))))
    (call $eventf (local.get $text) (i32.load (global.get $cell)))
    (global.get $None))

  ;; Takes a list of pairs of integers, and sends them as 32-bit words.
  (func (export "host#set_cluster_events") (param i32) (param $args i32) (param $count i32) (result i32)
    (local $words i32) (local $index i32) (local $item i32)
    (if (i32.ne (local.get $count) (i32.const 1)) (then (return (call $PyErr_BadArgument))))
    (local.set $words (i32.shl (call $PyList_Size (i32.load (local.get $args))) (i32.const 1)))
    (if (i32.gt_u (local.get $words) (i32.shr_u (global.get $buffer_size) (i32.const 2)))
      (then (return (call $PyErr_BadArgument))))
    (loop $next
      (if (i32.lt_u (local.get $index) (local.get $words))
        (then
          (local.set $item (call $PyTuple_GetItem
            (call $PyList_GetItem (i32.load (local.get $args)) (i32.shr_u (local.get $index) (i32.const 1)))
            (i32.and (local.get $index) (i32.const 1))))
          (i32.store (i32.add (global.get $buffer) (i32.shl (local.get $index) (i32.const 2)))
            (i32.wrap_i64 (call $PyLong_AsLongLong (local.get $item))))
          (if (call $PyErr_Occurred) (then (return (i32.const 0))))
          (local.set $index (i32.add (local.get $index) (i32.const 1)))
          (br $next))))
    (call $cluster_events (global.get $buffer) (i32.shl (local.get $words) (i32.const 2)))
    (global.get $None))

  ;; klog

  (func (export "host#severity") (param i32 i32) (result i32)
    (call $PyLong_FromLong (call $severity)))

  (func (export "host#log") (param i32) (param $args i32) (param $count i32) (result i32)
    (local $level i32) (local $message i32)
    (if (i32.ne (local.get $count) (i32.const 2)) (then (return (call $PyErr_BadArgument))))
    (local.set $level (call $PyLong_AsLong (i32.load (local.get $args))))
    (local.set $message (call $utf8 (i32.load offset=4 (local.get $args))))
    (if (call $PyErr_Occurred) (then (return (i32.const 0))))
    (call $log (local.get $level) (local.get $message) (i32.load (global.get $cell)))
    (global.get $None))

  (func (export "host#logs") (param i32) (param $args i32) (param $count i32) (result i32)
    (local $level i32) (local $message i32) (local $message_size i32) (local $pairs i32)
    (if (i32.ne (local.get $count) (i32.const 3)) (then (return (call $PyErr_BadArgument))))
    (local.set $level (call $PyLong_AsLong (i32.load (local.get $args))))
    (local.set $message (call $utf8 (i32.load offset=4 (local.get $args))))
    (local.set $message_size (i32.load (global.get $cell)))
    (local.set $pairs (call $utf8 (i32.load offset=8 (local.get $args))))
    (if (call $PyErr_Occurred) (then (return (i32.const 0))))
    (call $logs
      (local.get $level) (local.get $message) (local.get $message_size) (local.get $pairs) (i32.load (global.get $cell)))
    (global.get $None)))
