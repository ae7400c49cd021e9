/* The helpers that a hook calls for each node. Each leaves an unusual call to its twin.
 * Twins: tolerations.py and selectors.py, in kubesched/_rules.
 */
#define TEXT(literal) ((Span){(const uint8_t *)literal, (const uint8_t *)literal + sizeof literal - 1})

/* Taints */

static inline int text_field(PyObject *message, PyObject *name, Span *span) {
    PyObject *text = field_of(message, name);
    return text && utf8_of(text, span);
}

static inline int is_empty(Span span) { return span.at == span.end; }

/* Returns -1 after an error. */
static int is_tolerated(PyObject *taint, PyObject *tolerations) {
    Span key, value, effect, wanted, operator;
    if (!text_field(taint, key_name, &key) || !text_field(taint, effect_name, &effect)) return -1;
    for (int index = 0; index < SIZE(tolerations); index++) {
        PyObject *toleration = ITEMS(tolerations)[index];
        if (!text_field(toleration, key_name, &wanted)) return -1;
        if (!is_empty(wanted) && !spans_equal(wanted, key)) continue;
        if (!text_field(toleration, effect_name, &wanted)) return -1;
        if (!is_empty(wanted) && !spans_equal(wanted, effect)) continue;
        if (!text_field(toleration, operator_name, &operator)) return -1;
        if (spans_equal(operator, TEXT("Exists"))) return 1;
        if (!is_empty(operator) && !spans_equal(operator, TEXT("Equal"))) continue;
        if (!text_field(toleration, value_name, &wanted) || !text_field(taint, value_name, &value)) return -1;
        if (spans_equal(wanted, value)) return 1;
    }
    return 0;
}

/* Nodes share their taints (recent.c), so the last answer is usually the next. */
static int is_tolerated_again(PyObject *taint, PyObject *tolerations) {
    static struct { PyObject *taint, *tolerations; int answer; } last;
    if (taint == last.taint && tolerations == last.tolerations) return last.answer;
    int answer = is_tolerated(taint, tolerations);
    if (answer < 0) return answer;
    replace(&last.taint, hold(taint)), replace(&last.tolerations, hold(tolerations));
    return last.answer = answer;
}

static int has_effect(PyObject *taint, PyObject *effects) {
    Span effect;
    if (!text_field(taint, effect_name, &effect)) return -1;
    if (effects) return PySequence_Contains(effects, field_of(taint, effect_name));
    return spans_equal(effect, TEXT("NoSchedule")) || spans_equal(effect, TEXT("NoExecute"));
}

static PyObject *find_untolerated(PyObject *twin, PyObject **args, Py_ssize_t count, PyObject *names) {
    int named = names && SIZE(names) == 1 && ITEMS(names)[0] == effects_name;
    PyObject *effects = count + named == 3 ? args[2] : NULL;
    if (count < 2 || count + named > 3 || (names && !named) || args[0]->ob_type != pod_type ||
        args[1]->ob_type != node_type ||
        (effects && effects->ob_type != &PyList_Type && effects->ob_type != &PyTuple_Type))
        return PyObject_Vectorcall(twin, args, count, names);
    PyObject *taints = field_of(field_of(args[1], spec_name), taints_name);
    PyObject *found = taints ? PyList_New(0) : NULL;
    for (int index = 0; found && index < SIZE(taints); index++) {
        PyObject *taint = ITEMS(taints)[index];
        int outcome = has_effect(taint, effects);
        if (outcome == 1) {
            PyObject *tolerations = field_of(field_of(args[0], spec_name), tolerations_name);
            outcome = tolerations ? is_tolerated_again(taint, tolerations) : -1;
            if (outcome == 0) outcome = PyList_Append(found, taint);
        }
        if (outcome < 0) replace(&found, NULL);
    }
    return found;
}

STAND_IN(untolerated_taints, find_untolerated)

/* Selectors. Only selectors.py calls these, with the tuples that it has made. */

enum { TERM_LABELS = 0, TERM_FIELDS = 1, TERM_WEIGHT = 3 };
enum { UNUSUAL = -2 };

static int is_met(PyObject *requirement, Map *labels) {
    Span operator, entry, wanted;
    PyObject *key = ITEMS(requirement)[0], *values = ITEMS(requirement)[2];
    if (!utf8_of(ITEMS(requirement)[1], &operator)) return UNUSUAL;
    int negated = spans_equal(operator, TEXT("NotIn")) || spans_equal(operator, TEXT("DoesNotExist"));
    if (!negated && !spans_equal(operator, TEXT("In")) && !spans_equal(operator, TEXT("Exists"))) return UNUSUAL;
    int found = map_find(labels, key, &entry);
    if (found == CORRUPT) return -1;
    if (found == ABSENT || !SIZE(values)) return (found == FOUND) != negated;
    Value value;
    if (first_field(entry, ENTRY_VALUE, DELIMITED, &value) == CORRUPT) return UNUSUAL;
    for (int index = 0; index < SIZE(values); index++)
        if (utf8_of(ITEMS(values)[index], &wanted) && spans_equal(wanted, value.bytes)) return !negated;
    return negated;
}

static int are_met(PyObject *requirements, Map *labels) {
    int met = 1;
    for (int index = 0; met == 1 && index < SIZE(requirements); index++)
        met = is_met(ITEMS(requirements)[index], labels);
    return met;
}

static PyObject *check_requirements(PyObject *twin, PyObject **args, Py_ssize_t count, PyObject *names) {
    int met = args[1]->ob_type == map_type && ((Map *)args[1])->field->kind == STRING
                  ? are_met(args[0], (Map *)args[1])
                  : UNUSUAL;
    if (met == UNUSUAL) return PyObject_Vectorcall(twin, args, count, names);
    return met < 0 ? NULL : PyBool_FromLong(met);
}

STAND_IN(_all_met, check_requirements)

static PyObject *add_weights(PyObject *twin, PyObject **args, Py_ssize_t count, PyObject *names) {
    if (args[1]->ob_type != node_type) return PyObject_Vectorcall(twin, args, count, names);
    long long total = 0;
    for (int index = 0; index < SIZE(args[0]); index++) {
        PyObject **term = ITEMS(ITEMS(args[0])[index]);
        Map *labels = (Map *)field_of(field_of(args[1], metadata_name), labels_name);
        if (!labels) return NULL;
        int overflow, met = SIZE(term[TERM_FIELDS]) ? UNUSUAL : are_met(term[TERM_LABELS], labels);
        long weight = PyLong_AsLongAndOverflow(term[TERM_WEIGHT], &overflow);
        if (met == UNUSUAL || overflow) return PyObject_Vectorcall(twin, args, count, names);
        if (met < 0) return NULL;
        if (met && SIZE(term[TERM_LABELS])) total += weight;
    }
    return PyLong_FromLongLong(total);
}

STAND_IN(_weigh, add_weights)
