/* Walks protobuf bytes. Every read is checked against the end of its span.
 * https://protobuf.dev/programming-guides/encoding/
 */
#include <stdint.h>

enum { VARINT = 0, FIXED64 = 1, DELIMITED = 2, FIXED32 = 5 };
enum { CORRUPT = -1, ABSENT = 0, FOUND = 1 };
enum { ENTRY_KEY = 1, ENTRY_VALUE = 2 };
enum { WORD = sizeof(uint64_t) };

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

/* Advances `span` past the next entry of the map field with this number, and finds its key. */
static inline __attribute__((always_inline)) int
next_entry(Span *span, uint32_t number, Span *entry, Span *key) {
    /* Most entries start with four single bytes: their tag and length, then their key's. */
    const uint8_t *at = span->at;
    if (span->end - at >= 4 && number < 16) {
        uint32_t head, tags = ENTRY_KEY << 19 | DELIMITED << 16 | number << 3 | DELIMITED;
        __builtin_memcpy(&head, at, sizeof head);
        uint32_t size = head >> 8 & 0xff, key_size = head >> 24;
        if ((head & 0x00ff80ff) == tags && key_size + 2 <= size && size <= (uint32_t)(span->end - at - 2)) {
            *entry = (Span){at + 2, span->at = at + 2 + size};
            *key = (Span){at + 4, at + 4 + key_size};
            return FOUND;
        }
    }
    Value value;
    int found = next_field(span, number, DELIMITED, &value);
    if (found != FOUND) return found;
    *entry = value.bytes;
    found = first_field(*entry, ENTRY_KEY, DELIMITED, &value);
    *key = value.bytes;
    return found == CORRUPT ? CORRUPT : FOUND;
}

static inline uint64_t word_at(const uint8_t *at) {
    uint64_t word;
    __builtin_memcpy(&word, at, WORD);
    return word;
}

/* Compares from the end, where Kubernetes keys differ: they share their prefixes. */
static inline __attribute__((always_inline)) int spans_equal(Span one, Span other) {
    intptr_t left = one.end - one.at;
    if (left != other.end - other.at) return 0;
    if (left < WORD) {
        while (left--)
            if (one.at[left] != other.at[left]) return 0;
        return 1;
    }
    while ((left -= WORD) > 0)
        if (word_at(one.at + left) != word_at(other.at + left)) return 0;
    return word_at(one.at) == word_at(other.at);
}
