;; Fills memory with the snapshot, at the start and again to heal. image.py gives the format.
(module
  (import "guest" "memory" (memory 0))
  (import "guest" "__stack_pointer" (global $stack_pointer (mut i32)))
  (import "value" "stack top" (global $stack_top i32))
  (import "value" "pages" (global $first_pages i32))
  (import "space" "4" (global $pages_taken i32))

  ;; Memory cannot shrink, so a healed heap must grow into the pages that the spoilt one had.
  (func (export "sbrk") (param $size i32) (result i32)
    (local $end i32) (local $pages i32) (local $lacking i32)
    (local.set $end (i32.add (global.get $first_pages) (i32.load (global.get $pages_taken))))
    (local.set $pages (i32.shr_u (local.get $size) (i32.const 16)))  ;; malloc asks for whole ones.
    (local.set $lacking (i32.sub (i32.add (local.get $end) (local.get $pages)) (memory.size)))
    (if (i32.gt_s (local.get $lacking) (i32.const 0))
      (then (if (i32.lt_s (memory.grow (local.get $lacking)) (i32.const 0)) (then (return (i32.const -1))))))
    (i32.store (global.get $pages_taken) (i32.add (i32.load (global.get $pages_taken)) (local.get $pages)))
    (i32.shl (local.get $end) (i32.const 16)))

  ;; A new instance's memory is all zeros, unless the host has put the image there: see image.py.
  (global $in_place (mut i32) (i32.const 0))
  (func (export "image.notice_preloaded") (global.set $in_place (i32.load (i32.const 0))))

  ;; Each block is first copied to address 0, where the stack is now empty.
  (func (export "image.restore")
    (local $at i32) (local $size i32) (local $out i32)
    (if (global.get $in_place) (then (global.set $in_place (i32.const 0)) (return)))
    (global.set $stack_pointer (local.tee $out (global.get $stack_top)))
    (loop $block
      (memory.init 0 (i32.const 0) (local.get $at) (i32.const 4))
      (if (i32.eqz (local.tee $size (i32.load (i32.const 0)))) (then (return)))
      (memory.init 0 (i32.const 0) (local.tee $at (i32.add (local.get $at) (i32.const 4))) (local.get $size))
      (local.set $at (i32.add (local.get $at) (local.get $size)))
      (local.set $out (call $unpack (local.get $size) (local.get $out)))
      (br $block)))

  ;; Returns the end of the output. A short run is copied as whole words, past its end.
  ;; https://github.com/lz4/lz4/blob/dev/doc/lz4_Block_format.md
  (func $unpack (param $end i32) (param $out i32) (result i32)
    (local $in i32) (local $token i32) (local $size i32) (local $byte i32) (local $from i32) (local $part i32)
    (loop $sequence
      (local.set $token (i32.load8_u (local.get $in)))
      (local.set $in (i32.add (local.get $in) (i32.const 1)))
      (if (i32.lt_u (local.tee $size (i32.shr_u (local.get $token) (i32.const 4))) (i32.const 15))
        (then
          (i64.store offset=8 (local.get $out) (i64.load offset=8 (local.get $in)))
          (i64.store (local.get $out) (i64.load (local.get $in))))
        (else
          (loop $longer
            (local.set $size (i32.add (local.get $size) (local.tee $byte (i32.load8_u (local.get $in)))))
            (local.set $in (i32.add (local.get $in) (i32.const 1)))
            (br_if $longer (i32.eq (local.get $byte) (i32.const 255))))
          (memory.copy (local.get $out) (local.get $in) (local.get $size))))
      (local.set $out (i32.add (local.get $out) (local.get $size)))
      (if (i32.eq (local.tee $in (i32.add (local.get $in) (local.get $size))) (local.get $end))
        (then (return (local.get $out))))

      (local.set $from (i32.sub (local.get $out) (local.tee $part (i32.load16_u (local.get $in)))))
      (local.set $in (i32.add (local.get $in) (i32.const 2)))
      (if (i32.eq (local.tee $size (i32.add (i32.and (local.get $token) (i32.const 15)) (i32.const 4))) (i32.const 19))
        (then
          (loop $longer
            (local.set $size (i32.add (local.get $size) (local.tee $byte (i32.load8_u (local.get $in)))))
            (local.set $in (i32.add (local.get $in) (i32.const 1)))
            (br_if $longer (i32.eq (local.get $byte) (i32.const 255))))))
      (if (i32.and (i32.le_u (local.get $size) (i32.const 24)) (i32.ge_u (local.get $part) (i32.const 8)))
        (then
          (i64.store (local.get $out) (i64.load (local.get $from)))
          (i64.store offset=8 (local.get $out) (i64.load offset=8 (local.get $from)))
          (i64.store offset=16 (local.get $out) (i64.load offset=16 (local.get $from)))
          (local.set $out (i32.add (local.get $out) (local.get $size)))
          (br $sequence)))
      ;; A match may overlap its own output, and then each copy doubles what there is to repeat.
      (loop $repeat
        (local.set $part (i32.sub (local.get $out) (local.get $from)))
        (local.set $part (select (local.get $part) (local.get $size) (i32.lt_u (local.get $part) (local.get $size))))
        (memory.copy (local.get $out) (local.get $from) (local.get $part))
        (local.set $out (i32.add (local.get $out) (local.get $part)))
        (br_if $repeat (local.tee $size (i32.sub (local.get $size) (local.get $part)))))
      (br $sequence))
    (unreachable)))
