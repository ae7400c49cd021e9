"""In a core module, these go through the lowering's allocator."""

import random


def test_reused_memory_is_large_enough_and_never_shared():
    choose = random.Random(0)
    bounds = [(0, 300), (3900, 4200), (65_400, 65_700)]
    live = {}
    for step in range(5000):
        size, byte = choose.randint(*choose.choice(bounds)), bytes([step % 251])
        block = bytearray(byte) * size
        if step % 3 == 0:
            block += byte * size
        slot = choose.randrange(100)
        if slot in live:
            old, old_byte = live[slot]
            assert old == old_byte * len(old)
        live[slot] = block, byte
