import pytest
from ansible_collections.jobwarden.hpc.plugins.module_utils.errors import UsageError
from ansible_collections.jobwarden.hpc.plugins.module_utils.hostlist import expand, fold, same_host
from hypothesis import given
from hypothesis import strategies as st


@pytest.mark.parametrize(
    ("text", "hosts"),
    [
        ("n[08-10],login", "n08 n09 n10 login"),
        ("r[1-2]n[1,3].site", "r1n1.site r1n3.site r2n1.site r2n3.site"),
        ("a\nb, a\n", "a b"),
        ("", ""),
    ],
)
def test_expand(text, hosts):
    assert expand(text) == hosts.split()


@pytest.mark.parametrize("text", ["n[1-", "n]", "n[a]", "n[3-1]", "n[1-999999999]", "a[1-999]b[1-999]"])
def test_wrong_or_huge_list_is_refused(text):
    with pytest.raises(UsageError):
        expand(text)


def test_fold():
    assert fold(["n10", "n9", "n11", "n02", "login", "n3.site"]) == "login,n3.site,n[9,02,10-11]"


@given(st.sets(st.from_regex(r"[ab]{1,2}[0-9]{0,3}(-ib)?(\.s[12])?", fullmatch=True)))
def test_folding_loses_nothing(hosts):
    assert set(expand(fold(hosts))) == hosts


@pytest.mark.parametrize(("other", "same"), [("n1", True), ("N1.a.org", True), ("n1.b.org", False), ("n10", False)])
def test_full_name_matches_only_itself_and_its_short_name(other, same):
    assert same_host("n1.a.org", other) == same
