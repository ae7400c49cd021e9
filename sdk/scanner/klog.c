/* klog.info, for a short line whose pairs need no escaping. Any other goes to its twin, in
 * kubesched/klog.py.
 */
enum { METADATA = 1, NAME = 1, NAMESPACE = 3, LINE_BYTES = 1024 };

typedef struct { uint8_t bytes[LINE_BYTES]; int length; } Line;

/* These return whether they could. */

static int append(Line *line, Span text, uint8_t ending) {
    Py_ssize_t length = text.end - text.at;
    if (length == 0 || length >= LINE_BYTES - line->length) return 0;
    uint8_t *to = line->bytes + line->length;
    for (; text.end - text.at >= WORD; text.at += WORD, to += WORD) {
        uint64_t word = word_at(text.at);
        if ((word - (HIGH_BITS >> 7)) & ~word & HIGH_BITS) return 0; /* One of its bytes is NUL. */
        __builtin_memcpy(to, &word, WORD);
    }
    while (text.at < text.end)
        if (!(*to++ = *text.at++)) return 0;
    *to = ending;
    line->length += length + 1;
    return 1;
}

static int append_text(Line *line, PyObject *text) {
    Span span;
    return text && utf8_of(text, &span) && append(line, span, 0);
}

static int append_object(Line *line, Message *object) {
    Value metadata, name, namespace;
    return load(object) == 0 && first_field(object->span, METADATA, DELIMITED, &metadata) == FOUND &&
           first_field(metadata.bytes, NAME, DELIMITED, &name) == FOUND &&
           first_field(metadata.bytes, NAMESPACE, DELIMITED, &namespace) == FOUND &&
           (namespace.bytes.at == namespace.bytes.end || append(line, namespace.bytes, '/')) &&
           append(line, name.bytes, 0);
}

static int append_value(Line *line, PyObject *value) {
    PyObject *type = value->ob_type;
    if (type == &PyUnicode_Type) return append_text(line, value);
    if (type == pod_type || type == node_type) return append_object(line, (Message *)value);
    PyObject *text = type == node_info_type ? node_info_name((NodeInfo *)value, NULL)
                     : type == &PyLong_Type ? PyObject_Str(value)
                                            : NULL;
    int done = append_text(line, text);
    drop(text);
    return done;
}

/* Returns the host's `logs` if a plugin is running and its info lines are known to be wanted. */
static PyObject *info_sender(void) {
    PyObject *log = NULL;
    if (PyContextVar_Get(current_log, NULL, &log) < 0 || log == Py_None) return NULL;
    PyObject *send = PyObject_GetAttr(log, send_info_name);
    drop(log);
    return send == Py_None ? NULL : send;
}

/* The text of the last line whose one pair was a pod. A hook logs the same pod for node after node. */
static struct { PyObject *names, *value, *text; } last_pair;

static PyObject *pairs_text(PyObject *names, PyObject **values) {
    if (names == last_pair.names && values[0] == last_pair.value) return hold(last_pair.text);
    Line line;
    line.length = 0;
    for (Py_ssize_t index = 0; index < SIZE(names); index++)
        if (!append_text(&line, ITEMS(names)[index]) || !append_value(&line, values[index])) return NULL;
    PyObject *text = text_of((Span){line.bytes, line.bytes + line.length});
    if (text && SIZE(names) == 1 && values[0]->ob_type == pod_type) {
        replace(&last_pair.names, hold(names));
        replace(&last_pair.value, hold(values[0]));
        replace(&last_pair.text, hold(text));
    }
    return text;
}

static PyObject *info_line(PyObject *twin, PyObject **args, Py_ssize_t count, PyObject *names) {
    Span message;
    int simple = count == 1 && names && args[0]->ob_type == &PyUnicode_Type && utf8_of(args[0], &message);
    PyObject *send = simple ? info_sender() : NULL;
    PyObject *text = send && SIZE(names) ? pairs_text(names, args + 1) : NULL;
    if (!text) {
        drop(send);
        PyErr_Clear(); /* The twin meets the same error, and raises it. */
        return PyObject_Vectorcall(twin, args, count, names);
    }
    PyObject *arguments[] = {PyLong_FromLong(0), args[0], text};
    PyObject *result = call_host_with(send, arguments, 3);
    drop(text);
    drop(send);
    return result;
}

STAND_IN(info, info_line)
