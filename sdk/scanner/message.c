/* Message, Field and Map. Twins: message.py and scanner.py, in kubesched/_objects.
 *
 * A message is a span of its root's bytes, so reading into it copies nothing.
 */
enum Kind { STRING, BYTES, BOOL, INT, MESSAGE, PROXY };
enum Shape { ONE, OPTIONAL, POINTER, REPEATED, MAPPING };
enum { MAX_PATH = 4, MOST_ASKED = 6 };

typedef struct {
    PyObject base;
    Span span;
    char _present;
    PyObject *fetch; /* Gives a deferred message its bytes. */
    PyObject *owner; /* Keeps `span` alive. */
    PyObject *memo; /* What the helpers have worked out from it. */
    PyObject *values[]; /* One for each field, once it is read. */
} Message;

typedef struct {
    PyObject base;
    uint32_t path[MAX_PATH];
    int depth, shape, kind;
    int index; /* Into `values`. */
    PyObject *convert, *message_class, *name;
} Field;

typedef struct {
    PyObject base;
    Span span;
    Field *field;
    PyObject *owner, *pairs, *dict;
    PyObject *first_key, *first_value; /* A node that is kept is asked the same for each pod. */
    PyObject *asked[MOST_ASKED]; /* The keys that have been looked up. */
} Map;

typedef struct { PyObject base; Map *_mapping; } Items;

static PyObject *corrupt(void) { return fail(PyExc_ValueError, "corrupt protobuf message"); }

/* Message */

static inline PyObject *new_message(PyObject *type, PyObject *owner, Span span) {
    Message *message = allocate(type);
    if (message) message->span = span, message->owner = hold(owner);
    return AS_OBJECT(message);
}

static int adopt(Message *self, PyObject *data) {
    Span span;
    if (span_of(data, &span) < 0) return -1;
    if (self->owner) return fail(PyExc_TypeError, "a message is read-only"), -1;
    self->span = span, self->owner = hold(data);
    return 0;
}

/* Makes sure that the message has its bytes. */
static int load(Message *self) {
    if (self->owner) return 0;
    PyObject *data = self->fetch ? PyObject_Vectorcall(self->fetch, NULL, 0, NULL)
                                 : PyBytes_FromStringAndSize(NULL, 0);
    int result = data ? adopt(self, data) : -1;
    drop(data);
    if (result == 0) replace(&self->fetch, NULL);
    return result;
}

/* Fields by their class and interned name, which skips Python's own search for an attribute. Of
 * two that collide, the one that was read last is here. */
enum { SHORTCUTS = 4096 };
static Field *shortcuts[SHORTCUTS];

static inline Field **shortcut(PyObject *type, PyObject *name) {
    return &shortcuts[((uintptr_t)type * 31 + (uintptr_t)name) / 8 % SHORTCUTS];
}

static PyObject *field_get(Field *, Message *, PyObject *);

static PyObject *message_getattr(Message *self, PyObject *name) {
    Field *field = *shortcut(self->base.ob_type, name);
    if (!field || field->name != name || field->message_class != self->base.ob_type)
        return PyObject_GenericGetAttr(AS_OBJECT(self), name);
    PyObject *value = self->values[field->index];
    return value ? hold(value) : field_get(field, self, NULL);
}

/* Returns a field's value as a borrowed reference, since the message keeps it. NULL gives NULL. */
static PyObject *field_of(PyObject *message, PyObject *name) {
    PyObject *value = message ? message_getattr((Message *)message, name) : NULL;
    drop(value);
    return value;
}

static int message_init(Message *self, PyObject *args, PyObject *keywords) {
    PyObject *data = NULL;
    return !PyArg_ParseTuple(args, "|S", &data) ? -1 : data ? adopt(self, data) : 0;
}

static PyObject *message_deferred(PyObject *type, PyObject *fetch) {
    Message *message = allocate(type);
    if (message) message->fetch = hold(fetch);
    return AS_OBJECT(message);
}

static PyObject *message_data(Message *self, void *unused) {
    Span whole;
    if (load(self) < 0 || span_of(self->owner, &whole) < 0) return NULL;
    if (whole.at == self->span.at && whole.end == self->span.end) return hold(self->owner);
    return PyBytes_FromStringAndSize(self->span.at, self->span.end - self->span.at);
}

/* Twin: `vars`. */
static PyObject *memo_of(PyObject *module, Message *message) {
    if (message->base.ob_type != pod_type) return fail(PyExc_TypeError, "expected a Pod");
    if (!message->memo) message->memo = PyDict_New();
    return message->memo ? hold(message->memo) : NULL;
}

static void message_dealloc(Message *self) {
    drop_all(&self->fetch, (char *)self + size_of(self->base.ob_type));
    release(self, message_dealloc);
}

static PyType_Slot message_slots[] = {
    {Py_tp_init, message_init},
    {Py_tp_dealloc, message_dealloc},
    {Py_tp_methods, (PyMethodDef[]){{"_deferred", message_deferred, METH_O | METH_CLASS}, {0}}},
    {Py_tp_getset, (PyGetSetDef[]){{"_data", message_data}, {0}}},
    {Py_tp_members, (PyMemberDef[]){{"_present", Py_T_BOOL, offsetof(Message, _present)}, {0}}},
    {0},
};

/* Returns a new subclass of Message with room for these (name, field) pairs, and binds them to it. */
static PyObject *message_class(PyObject *module, PyObject *fields) {
    Py_ssize_t count = PyTuple_Size(fields);
    if (count < 0) return NULL;
    PyType_Slot slots[] = {{Py_tp_dealloc, message_dealloc}, {Py_tp_getattro, message_getattr}, {0}};
    PyType_Spec spec = {"kubesched.View", sizeof(Message) + count * sizeof(PyObject *), 0, 0, slots};
    PyObject *type = PyType_FromSpecWithBases(&spec, message_type);
    for (int index = 0; type && index < count; index++) {
        PyObject *name;
        Field *field;
        if (!PyArg_ParseTuple(PyTuple_GetItem(fields, index), "UO", &name, &field)) return drop(type), NULL;
        if (field->base.ob_type != field_type) return drop(type), fail(PyExc_TypeError, "not a field");
        field->index = index;
        replace(&field->message_class, hold(type));
        replace(&field->name, hold(name));
    }
    return type;
}

/* Values */

static inline uint32_t number_of(Field *field) { return field->path[field->depth - 1]; }

static inline int wire_type_of(Field *field) {
    return field->kind == BOOL || field->kind == INT ? VARINT : DELIMITED;
}

static inline PyObject *decode(Field *field, PyObject *owner, Value value) {
    if (field->kind == PROXY) return new_message(field->convert, owner, value.bytes);
    if (field->kind == STRING) return recent_text(value.bytes);
    if (field->kind == MESSAGE) return recent(call_one, field->convert, value.bytes);
    if (field->kind == BOOL) return PyBool_FromLong(value.varint != 0);
    if (field->kind == INT) return PyLong_FromLongLong((long long)value.varint);
    return PyBytes_FromStringAndSize(value.bytes.at, value.bytes.end - value.bytes.at);
}

static PyObject *entry_value(Field *field, PyObject *owner, Span entry) {
    Value value;
    int found = first_field(entry, ENTRY_VALUE, wire_type_of(field), &value);
    return found == CORRUPT ? corrupt() : decode(field, owner, value);
}

static PyObject *make_pair(PyObject *field, PyObject *entry) {
    Value key;
    if (first_field(span_in(entry), ENTRY_KEY, DELIMITED, &key) == CORRUPT) return corrupt();
    PyObject *pair = PyTuple_New(2);
    if (pair && (ITEMS(pair)[0] = recent_text(key.bytes)) &&
        (ITEMS(pair)[1] = entry_value((Field *)field, entry, span_in(entry))))
        return pair;
    return drop(pair), NULL;
}

static PyObject *make_message(PyObject *type, PyObject *data) { return new_message(type, data, span_in(data)); }

/* Returns the items of a list, or the pairs of a map. Short messages and pairs are shared. */
static PyObject *read_all(Field *field, PyObject *owner, Span span) {
    uint32_t number = number_of(field);
    int wire_type = field->shape == MAPPING ? DELIMITED : wire_type_of(field), count = 0, found;
    Value value, first;
    for (Span rest = span; (found = next_field(&rest, number, wire_type, &value)) == FOUND; count++)
        if (!count) first = value, span = rest;
    PyObject *all = found == CORRUPT ? corrupt() : PyTuple_New(count);
    for (int index = 0; all && index < count; index++) {
        if (index) next_field(&span, number, wire_type, &value);
        else value = first;
        int shared = field->kind == PROXY && value.bytes.end - value.bytes.at <= LONGEST_RECENT;
        ITEMS(all)[index] = field->shape == MAPPING ? recent(make_pair, AS_OBJECT(field), value.bytes)
                            : shared                ? recent(make_message, field->convert, value.bytes)
                                                    : decode(field, owner, value);
        if (!ITEMS(all)[index]) return drop(all), NULL;
    }
    return all;
}

/* Map */

static int map_find(Map *self, PyObject *name, Span *entry) {
    Span wanted, key, span = self->span;
    if (!utf8_of(name, &wanted)) return ABSENT; /* Not text, so not a key. */
    PyObject **slot = self->asked;
    while (*slot && *slot != name && slot < self->asked + MOST_ASKED - 1) slot++;
    if (!*slot) *slot = hold(name);
    uint32_t number = number_of(self->field);
    Span candidate;
    int found;
    while ((found = next_entry(&span, number, &candidate, &key)) == FOUND)
        if (spans_equal(key, wanted)) return *entry = candidate, FOUND;
    if (found == CORRUPT) corrupt();
    return found;
}

/* Returns ABSENT, CORRUPT after any error, or FOUND and a new reference. */
static inline __attribute__((always_inline)) int map_lookup(Map *self, PyObject *key, PyObject **value) {
    if (key == self->first_key) return *value = hold(self->first_value), FOUND;
    Span entry;
    int found = map_find(self, key, &entry);
    if (found != FOUND) return found;
    if (!(*value = entry_value(self->field, self->owner, entry))) return CORRUPT;
    if (!self->first_key && key->ob_type == &PyUnicode_Type) self->first_key = hold(key), self->first_value = hold(*value);
    return FOUND;
}

static PyObject *map_get(Map *self, PyObject **args, Py_ssize_t count) {
    if (count < 1 || count > 2)
        return fail(PyExc_TypeError, "get() takes a key and an optional default");
    PyObject *value = NULL;
    return map_lookup(self, args[0], &value) == ABSENT ? hold(count == 2 ? args[1] : Py_None) : value;
}

static PyObject *map_subscript(Map *self, PyObject *key) {
    PyObject *value = NULL;
    if (map_lookup(self, key, &value) != ABSENT) return value;
    PyObject *args = PyTuple_Pack(1, key);
    if (args) PyErr_SetObject(PyExc_KeyError, args);
    drop(args);
    return NULL;
}

static int map_contains(Map *self, PyObject *key) {
    Span entry;
    return map_find(self, key, &entry);
}

static PyObject *map_pairs(Map *self, PyObject *unused) {
    if (!self->pairs) replace(&self->pairs, read_all(self->field, self->owner, self->span));
    return self->pairs ? hold(self->pairs) : NULL;
}

static PyObject *map_decoded(Map *self, PyObject *unused) {
    if (self->dict) return hold(self->dict);
    PyObject *pairs = map_pairs(self, NULL), *dict = pairs ? PyDict_New() : NULL;
    for (int index = 0; dict && index < SIZE(pairs); index++) {
        PyObject **pair = ITEMS(ITEMS(pairs)[index]);
        if (PyDict_SetDefaultRef(dict, pair[0], pair[1], NULL) < 0) replace(&dict, NULL);
    }
    drop(pairs);
    if (dict) replace(&self->dict, hold(dict));
    return dict;
}

static PyObject *map_asked(Map *self, PyObject *unused) {
    if (self->pairs || self->asked[MOST_ASKED - 1]) return hold(Py_None);
    int count = 0;
    while (self->asked[count]) count++;
    PyObject *keys = PyTuple_New(count);
    while (keys && count--) ITEMS(keys)[count] = hold(self->asked[count]);
    return keys;
}

static PyObject *map_items(Map *self, PyObject *unused) {
    Items *items = allocate(items_type);
    if (items) items->_mapping = (Map *)hold(self);
    return AS_OBJECT(items);
}

static PyObject *map_new(PyObject *type, PyObject *args, PyObject *keywords) {
    return fail(PyExc_TypeError, "only a field makes a map");
}

static void map_dealloc(Map *self) {
    drop_all((PyObject **)&self->field, self + 1);
    release(self, map_dealloc);
}

static PyType_Slot map_slots[] = {
    {Py_tp_new, map_new},
    {Py_tp_dealloc, map_dealloc},
    {Py_mp_subscript, map_subscript},
    {Py_sq_contains, map_contains},
    {Py_tp_methods,
     (PyMethodDef[]){{"get", map_get, METH_FASTCALL},
                     {"items", map_items, METH_NOARGS},
                     {"_decoded", map_decoded, METH_NOARGS},
                     {"_pairs", map_pairs, METH_NOARGS},
                     {"_asked", map_asked, METH_NOARGS},
                     {0}}},
    {0},
};

static PyObject *items_iter(Items *self) {
    PyObject *pairs = map_pairs(self->_mapping, NULL);
    PyObject *iterator = pairs ? PyObject_GetIter(pairs) : NULL;
    drop(pairs);
    return iterator;
}

static void items_dealloc(Items *self) {
    drop(self->_mapping);
    release(self, items_dealloc);
}

static PyType_Slot items_slots[] = {
    {Py_tp_new, map_new},
    {Py_tp_dealloc, items_dealloc},
    {Py_tp_iter, items_iter},
    {Py_tp_members,
     (PyMemberDef[]){{"_mapping", Py_T_OBJECT_EX, offsetof(Items, _mapping), Py_READONLY}, {0}}},
    {0},
};

/* Field */

static PyObject *read_mapping(Field *field, PyObject *owner, Span span) {
    Map *map = allocate(map_type);
    if (map) map->span = span, map->field = (Field *)hold(field), map->owner = hold(owner);
    return AS_OBJECT(map);
}

static PyObject *read_field(Field *field, PyObject *owner, Span span) {
    Value value;
    for (int level = 0; level < field->depth - 1; level++) {
        if (first_field(span, field->path[level], DELIMITED, &value) == CORRUPT) return corrupt();
        span = value.bytes;
    }
    if (field->shape == MAPPING) return read_mapping(field, owner, span);
    if (field->shape == REPEATED) return read_all(field, owner, span);
    int found = first_field(span, number_of(field), wire_type_of(field), &value);
    if (found == CORRUPT) return corrupt();
    if (found == ABSENT && field->shape == OPTIONAL) return Py_None;
    PyObject *result = decode(field, owner, value);
    if (result && field->shape == POINTER && field->kind == PROXY)
        ((Message *)result)->_present = found == FOUND;
    return result;
}

static PyObject *field_get(Field *self, Message *message, PyObject *type) {
    if (!message) return hold(self);
    if (message->base.ob_type != self->message_class)
        return fail(PyExc_TypeError, "the field belongs to another class");
    PyObject **value = &message->values[self->index];
    if (!*value) {
        if (!message->owner && load(message) < 0) return NULL;
        PyObject *read = read_field(self, message->owner, message->span);
        if (!read) return NULL;
        replace(value, read);
    }
    return hold(*value);
}

static PyObject *field_get_without_shortcut(Field *self, Message *message, PyObject *type) {
    if (self->name) replace((PyObject **)shortcut(self->message_class, self->name), hold(self));
    return field_get(self, message, type);
}

static int field_init(Field *self, PyObject *args, PyObject *keywords) {
    PyObject *path, *convert;
    if (!PyArg_ParseTuple(args, "OiiO", &path, &self->shape, &self->kind, &convert)) return -1;
    Py_ssize_t depth = PyTuple_Size(path);
    if (depth < 1 || depth > MAX_PATH)
        return fail(PyExc_ValueError, "a field's path is a tuple of 1 to 4 numbers"), -1;
    self->depth = depth;
    for (int level = 0; level < depth; level++)
        self->path[level] = PyLong_AsLong(PyTuple_GetItem(path, level));
    replace(&self->convert, hold(convert));
    return PyErr_Occurred() ? -1 : 0;
}

static void field_dealloc(Field *self) {
    drop_all(&self->convert, self + 1);
    release(self, field_dealloc);
}

static PyObject *field_is_read(Field *self, Message *message) {
    return PyBool_FromLong(message->base.ob_type == self->message_class && message->values[self->index]);
}

static PyType_Slot field_slots[] = {
    {Py_tp_methods, (PyMethodDef[]){{"is_read", field_is_read, METH_O}, {0}}},
    {Py_tp_init, field_init},
    {Py_tp_dealloc, field_dealloc},
    {Py_tp_descr_get, field_get_without_shortcut},
    {0},
};
