;; Stands in for CPython's allocation functions of the same names.
;;
;; The guest's CPython has no small-object allocator: every object goes through an indirect call to
;; dlmalloc. These keep up to 32 freed chunks of each size up to 256 bytes, and the last one of up to
;; 64 KiB, which serves node after node. A kept chunk is still in use as far as dlmalloc knows, so
;; `realloc` and `free` work on whatever comes from here.
;;
;; A chunk's size is a multiple of 16, and stands with its flags in the 4 bytes before the pointer
;; (see heap.py). All but those 4 bytes can be used. A small chunk that is kept holds the next one of
;; its size, and then the length of that list.
(module
  (import "guest" "memory" (memory 0))
  (import "guest" "malloc" (func $malloc (param i32) (result i32)))
  (import "guest" "free" (func $free (param i32)))
  (import "space" "68" (global $lists i32))  ;; Each size's is at a quarter of that size.
  (import "space" "8" (global $large i32))  ;; The chunk and its usable size, or zeros.

  (func (export "PyObject_Malloc") (export "PyMem_Malloc") (param $wanted i32) (result i32)
    (local $list i32) (local $chunk i32) (local $size i32)
    (if (i32.le_u (local.get $wanted) (i32.const 252))
      (then
        (local.set $size (i32.and (i32.add (local.get $wanted) (i32.const 19)) (i32.const -16)))
        (local.set $list (i32.add (global.get $lists) (i32.shr_u (local.get $size) (i32.const 2))))
        (if (local.tee $chunk (i32.load (local.get $list)))
          (then
            (i32.store (local.get $list) (i32.load (local.get $chunk)))
            (return (local.get $chunk)))))
      (else
        ;; It must fit, and be more than half used.
        (local.set $size (i32.load offset=4 (global.get $large)))
        (if (i32.and (i32.le_u (local.get $wanted) (local.get $size))
                     (i32.gt_u (local.get $wanted) (i32.shr_u (local.get $size) (i32.const 1))))
          (then
            (local.set $chunk (i32.load (global.get $large)))
            (i64.store (global.get $large) (i64.const 0))
            (return (local.get $chunk))))))
    (call $malloc (local.get $wanted)))

  (func (export "PyObject_Free") (export "PyMem_Free") (param $chunk i32)
    (local $size i32) (local $list i32) (local $next i32) (local $length i32)
    (if (i32.eqz (local.get $chunk)) (then (return)))
    (local.set $size (i32.and (i32.load (i32.sub (local.get $chunk) (i32.const 4))) (i32.const -16)))
    (if (i32.le_u (local.get $size) (i32.const 256))
      (then
        (local.set $list (i32.add (global.get $lists) (i32.shr_u (local.get $size) (i32.const 2))))
        (if (local.tee $next (i32.load (local.get $list)))
          (then (local.set $length (i32.load offset=4 (local.get $next)))))
        (if (i32.lt_u (local.get $length) (i32.const 32))
          (then
            (i32.store offset=4 (local.get $chunk) (i32.add (local.get $length) (i32.const 1)))
            (i32.store (local.get $chunk) (local.get $next))
            (i32.store (local.get $list) (local.get $chunk))
            (return))))
      (else
        (if (i32.le_u (local.get $size) (i32.const 65536))
          (then
            (local.set $next (i32.load (global.get $large)))
            (i32.store (global.get $large) (local.get $chunk))
            (i32.store offset=4 (global.get $large) (i32.sub (local.get $size) (i32.const 4)))
            (if (i32.eqz (local.tee $chunk (local.get $next))) (then (return)))))))
    (call $free (local.get $chunk))))
