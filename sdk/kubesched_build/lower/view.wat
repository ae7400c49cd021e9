;; The `view` interface of wit/world.wit, for a plugin with `watches`.
;;
;; Its functions join those of host.wat, and follow the same convention. They all have one shape, so
;; adapters.py writes an import and an export for each at the two `view` markers.
(module
  (;view imports;)
  (import "guest" "memory" (memory 0))
  (import "guest" "PyBytes_AsString" (func $PyBytes_AsString (param i32) (result i32)))
  (import "guest" "PyBytes_FromStringAndSize" (func $PyBytes_FromStringAndSize (param i32 i32) (result i32)))
  (import "guest" "PyErr_BadArgument" (func $PyErr_BadArgument (result i32)))
  (import "guest" "PyUnicode_AsUTF8AndSize" (func $PyUnicode_AsUTF8AndSize (param i32 i32) (result i32)))

  (import "space" "4096" (global $buffer i32))
  (import "space" "4" (global $key_size i32))
  (global $buffer_size i32 (i32.const 4096))

  ;; Returns the UTF-8 of the only argument, or 0. Its size is left at $key_size.
  (func $key (param $args i32) (param $count i32) (result i32)
    (if (i32.ne (local.get $count) (i32.const 1)) (then (return (call $PyErr_BadArgument))))
    (call $PyUnicode_AsUTF8AndSize (i32.load (local.get $args)) (global.get $key_size)))

  (;view exports;))
