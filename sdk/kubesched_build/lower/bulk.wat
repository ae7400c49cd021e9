;; Does a long memory.copy, memory.fill or memory.init in short pieces. guards.py says why.
;;
;; Each function is called only with a size above $PIECE. The lowering guards the bulk instructions
;; here like any others, but no piece is long enough to come back to these functions.
(module
  (import "guest" "memory" (memory 0))
  (import "value" "longest move" (global $PIECE i32))

  ;; Traps if a range leaves the memory. A single instruction would, before it wrote anything.
  (func $check (param $start i32) (param $size i32)
    (if (i64.gt_u (i64.add (i64.extend_i32_u (local.get $start)) (i64.extend_i32_u (local.get $size)))
                  (i64.shl (i64.extend_i32_u (memory.size)) (i64.const 16)))
      (then (drop (i32.load (i32.const -1))))))

  (func (export "bulk.copy") (param $to i32) (param $from i32) (param $size i32)
    (call $check (local.get $to) (local.get $size))
    (call $check (local.get $from) (local.get $size))
    (if (i32.lt_u (i32.sub (local.get $to) (local.get $from)) (local.get $size))
      (then  ;; The target begins inside the source, so the last piece must go first.
        (loop $backwards
          (local.set $size (i32.sub (local.get $size) (global.get $PIECE)))
          (memory.copy
            (i32.add (local.get $to) (local.get $size))
            (i32.add (local.get $from) (local.get $size))
            (global.get $PIECE))
          (br_if $backwards (i32.gt_u (local.get $size) (global.get $PIECE)))))
      (else
        (loop $forwards
          (memory.copy (local.get $to) (local.get $from) (global.get $PIECE))
          (local.set $to (i32.add (local.get $to) (global.get $PIECE)))
          (local.set $from (i32.add (local.get $from) (global.get $PIECE)))
          (br_if $forwards (i32.gt_u
            (local.tee $size (i32.sub (local.get $size) (global.get $PIECE))) (global.get $PIECE))))))
    (memory.copy (local.get $to) (local.get $from) (local.get $size)))

  ;; wazero fills by copying ever longer runs, so it is quicker to fill one piece and copy that.
  (func (export "bulk.fill") (param $first i32) (param $byte i32) (param $size i32)
    (local $to i32)
    (call $check (local.get $first) (local.get $size))
    (memory.fill (local.tee $to (local.get $first)) (local.get $byte) (global.get $PIECE))
    (loop $piece
      (local.set $to (i32.add (local.get $to) (global.get $PIECE)))
      (if (i32.gt_u (local.tee $size (i32.sub (local.get $size) (global.get $PIECE))) (global.get $PIECE))
        (then
          (memory.copy (local.get $to) (local.get $first) (global.get $PIECE))
          (br $piece))))
    (memory.copy (local.get $to) (local.get $first) (local.get $size)))

  ;; Only image.wat reads the data segment, and it stays within both the segment and the memory.
  (func (export "bulk.init") (param $to i32) (param $from i32) (param $size i32)
    (loop $piece
      (memory.init 0 (local.get $to) (local.get $from) (global.get $PIECE))
      (local.set $to (i32.add (local.get $to) (global.get $PIECE)))
      (local.set $from (i32.add (local.get $from) (global.get $PIECE)))
      (br_if $piece (i32.gt_u
        (local.tee $size (i32.sub (local.get $size) (global.get $PIECE))) (global.get $PIECE))))
    (memory.init 0 (local.get $to) (local.get $from) (local.get $size))))
