from fakes import Started

from kubesched import Code, PreScorePlugin, ScoreExtensions, ScorePlugin, Status

GIB = 2**30


def normalizing(raw, normalize, **settings):
    class Plugin(ScorePlugin, ScoreExtensions):
        def score(self, state, pod, node_info):
            return raw[node_info.name]

        def normalize_score(self, state, pod, scores):
            return normalize(scores)

    plugin = Started(Plugin, **settings)
    plugin.prefilter()
    return plugin


def to_percent(scores):
    most = max(scores.values())
    scores.update({name: score * 100 // most for name, score in scores.items()})


def test_raw_scores_may_exceed_int32_and_reach_their_own_nodes():
    plugin = normalizing({"n1": 8 * GIB, "n2": 32 * GIB}, to_percent)
    assert plugin.prescore() == 0
    for plugin.host.node_name, score in (("n2", 100), ("n1", 25)):
        assert plugin.score() == score << 32
    assert plugin.host.sent == []


def test_score_without_prescore_names_the_fix():
    plugin = normalizing({"n1": 1, "n2": 1}, to_percent)
    plugin.prescore(), plugin.prefilter()
    assert plugin.score() == Code.ERROR
    assert "do not disable it at preScore" in plugin.reason


def test_mistakes_in_normalizing_are_errors():
    for normalize, text in (
        (lambda scores: None, 'left the node "n2" at 34359738368'),
        (lambda scores: scores.update(n1=0.5), 'gave the node "n1" a float'),
        (lambda scores: scores.clear(), 'removed the node "n1"'),
        (lambda scores: scores.update(n2=1, n3=1), "added a node"),
        (lambda scores: scores, "change scores in place"),
        (lambda scores: Status.skip(), "Code.SKIP"),
    ):
        plugin = normalizing({"n1": 1, "n2": 32 * GIB}, normalize)
        assert plugin.prescore() == Code.ERROR
        assert text in plugin.reason, plugin.reason


def test_a_status_from_score_fails_the_cycle_and_names_the_node():
    plugin = normalizing({"n1": 1, "n2": Status.skip()}, to_percent)
    assert plugin.prescore() == Code.ERROR
    assert 'for the node "n2"' in plugin.reason


def test_a_skip_from_pre_score_scores_nothing():
    class Plugin(PreScorePlugin, ScorePlugin, ScoreExtensions):
        def pre_score(self, state, pod, nodes):
            return Status.skip()

        score = normalize_score = None

    plugin = Started(Plugin)
    assert (plugin.prescore(), plugin.host.fetched) == (Code.SKIP, {})


def test_raw_scores_are_logged_when_the_host_asks():
    plugin = normalizing({"n1": 5, "n2": 802}, to_percent, severity=-1)
    plugin.prescore()
    assert plugin.host.got("logs") == [(0, "kubesched raw scores", "n1\x005\x00n2\x00802\x00")]
