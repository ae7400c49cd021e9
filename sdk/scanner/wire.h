/* Walks protobuf bytes. Every read is checked against the end of its span.
 * https://protobuf.dev/programming-guides/encoding/
 */
#include <stdint.h>

enum { VARINT = 0, FIXED64 = 1, DELIMITED = 2, FIXED32 = 5 };
enum { CORRUPT = -1, ABSENT = 0, FOUND = 1 };

typedef struct { const uint8_t *at, *end; } Span;
typedef struct { Span bytes; uint64_t varint; } Value;

static inline int read_varint(Span *span, uint64_t *out) {
    if (span->at < span->end && *span->at < 0x80) return *out = *span->at++, FOUND;
    uint64_t value = 0;
    for (int shift = 0; shift < 70 && span->at < span->end; shift += 7) {
        uint8_t byte = *span->at++;
        value |= (uint64_t)(byte & 0x7f) << shift;
        if (byte < 0x80) {
            *out = value;
            return FOUND;
        }
    }
    return CORRUPT;
}

/* Advances `span` past the next field with this number, which must have this wire type. */
static inline __attribute__((always_inline)) int
next_field(Span *span, uint32_t number, int wire_type, Value *out) {
    Span rest = *span;
    while (rest.at < rest.end) {
        /* Most fields have a one-byte tag and a one-byte length. */
        if (rest.end - rest.at >= 2) {
            uint32_t head = rest.at[0] | rest.at[1] << 8, size = head >> 8;
            if ((head & 0x8087) == DELIMITED && size <= (uint32_t)(rest.end - rest.at - 2)) {
                rest.at += 2 + size;
                if ((head & 0xff) >> 3 != number) continue;
                if (wire_type != DELIMITED) return CORRUPT;
                *out = (Value){{rest.at - size, rest.at}, 0};
                *span = rest;
                return FOUND;
            }
        }
        uint64_t tag, varint = 0, length = 0;
        if (read_varint(&rest, &tag) == CORRUPT) return CORRUPT;
        int type = tag & 7;
        if (type == DELIMITED) {
            if (read_varint(&rest, &length) == CORRUPT) return CORRUPT;
        } else if (type == VARINT) {
            if (read_varint(&rest, &varint) == CORRUPT) return CORRUPT;
        } else if (type == FIXED64 || type == FIXED32) {
            length = type == FIXED64 ? 8 : 4;
        } else {
            return CORRUPT;
        }
        if (length > (uint64_t)(rest.end - rest.at)) return CORRUPT;
        rest.at += length;
        if (tag >> 3 == number) {
            if (type != wire_type) return CORRUPT;
            *out = (Value){{rest.at - length, rest.at}, varint};
            *span = rest;
            return FOUND;
        }
    }
    return ABSENT;
}

/* Finds the first such field. One that is absent reads as zero, or as no bytes. */
static inline __attribute__((always_inline)) int
first_field(Span span, uint32_t number, int wire_type, Value *out) {
    *out = (Value){{span.end, span.end}, 0};
    return next_field(&span, number, wire_type, out);
}

/* Compares from the end, where Kubernetes keys differ: they share their prefixes. */
static inline int spans_equal(Span one, Span other) {
    if (one.end - one.at != other.end - other.at) return 0;
    while (one.end > one.at)
        if (*--one.end != *--other.end) return 0;
    return 1;
}
