"""Flags, -o, TOML and Hadoop's XML."""

import os
from pathlib import Path

import pytest
from harness import GUEST, SPLIT, VIEW, get_status, ls, mounts_below, plan, run, run_expecting_error, sh, walk, write

pytestmark = pytest.mark.slow  # These start the program very often.

TOML = """# Règles
exclude = [".git"]
split-size = "2K"
newer = 2001-01-01

[[pool]]
name = "logs"
split-files = 1
[[pool.filter]]
regex = '/a{1,3}\\.log'
min-size = 1000
[[pool.filter]]
glob = ["café.*"]

[[pool]]
name = "tables"
glob = "*.{csv,tsv}"
"""

XML = f"""<?xml version="1.0" encoding="UTF-8"?>
<!-- Règles -->
<configuration>
  <property><name>unrelated</name><value>${{user.name}}</value></property>

  <property>
    <name>filter.name</name>
    <value>/(a{{1,3}}|café)\\..*</value>
  </property>
  <property name="filter.min.size" value="10"/>
  <property><name>{SPLIT}maxsize</name><value> 1000 </value><final>true</final></property>
</configuration>
"""

LOCATIONS = "café.txt\t0\t20\t/r1/hôte\na.log\t0\t1000\t/r1/h1,/r2/h2\n"

AS_SAVED = {
    "crlf": lambda text: text.replace("\n", "\r\n"),
    "bom": lambda text: "\ufeff" + text,
    "no final newline": str.rstrip,
    "blank lines": lambda text: text.replace("\n", "\n\n \n"),
}


@pytest.fixture(autouse=True)
def tree():
    write({"a.log": 1000, "aaa.log": 1500, "aa.log": 10, "aaaa.log": 1000, "café.txt": 20,
           "t.csv": 1500, "u.tsv": 1500, ".git/v.csv": 1, "x,y": 1})


def save(name, text):
    Path(name).write_bytes(text if isinstance(text, bytes) else text.encode())
    return name


def test_flags_a_list_and_toml_give_the_same_plan():
    flags = plan(*(r"--exclude .git --split-size 2K --newer 2001-01-01 --pool logs --regex /a{1,3}\.log "
                   "--min-size 1000 --or --glob café.* --pool tables --glob *.{csv,tsv}").split())
    assert [split["files"] for split in flags["splits"]] == [1, 2, 1, 1]
    assert flags == plan("-o", r"exclude=.git,split-size=2K,newer=2001-01-01,pool=logs,regex=/a{1,3}\.log",
                         "-o", "min-size=1000,or,glob=café.*,nofail,pool=tables,glob=*.{csv,tsv},allow_other")
    assert flags == plan("--config", save("rules.toml", TOML.replace("split-files = 1\n", "")))


def test_hadoops_keys_give_the_same_plan_in_every_spelling():
    keys = [r"filter.name=/(a{1,3}|café)\..*", "filter.min.size=10", "mapred.max.split.size=1000"]
    wanted = plan("--conf", save("job.xml", XML))
    assert wanted["files"] == 3
    assert wanted == plan(*(f"-D{key}" for key in keys))
    assert wanted == plan("-o", ",".join(keys))
    assert wanted == plan("--config", save("rules.toml", "define = ['" + "', '".join(keys) + "']"))
    assert wanted == plan("--regex", keys[0].split("=")[1], "--min-size", "11", "-D", keys[2])


def test_what_overrides_what():
    save("rules.toml", TOML)
    assert [split["files"] for split in plan("--config", "rules.toml")["splits"]] == [1] * 5
    assert [split["files"] for split in plan("--splits", "1", "--config", "rules.toml")["splits"]] == [3, 2]
    save("whole.toml", "glob = '*.log'\nmin-size = '1K'\nexclude = 'aaaa*'\nignore-case = true")
    assert ls("--min-size", "11", "--config", "whole.toml", "--exclude", "a.log") == ["aaa.log"]
    assert ls("--config", "whole.toml", "--glob", "*.CSV") == ["t.csv"]
    assert ls("--config", "whole.toml", "--glob", "*.CSV", "--ignore-case=false") == []
    assert ls("-D", "filter.min.size=1000", "--conf", save("job.xml", XML)) == ["aaa.log"]


def conf(name, *properties):
    return "--conf", save(name, f"<configuration>{''.join(properties)}</configuration>")


def larger_than(size, final="false"):
    return f"<property><name>filter.min.size</name><value>{size}</value><final>{final}</final></property>"


def test_a_final_property_yields_only_to_a_definition():
    large, every = ls("--min-size", "1001"), ls()
    site, job = conf("site.xml", larger_than(1000, "true")), conf("job.xml", larger_than(0, "true"))
    assert ls(*site, *job) == ls(*conf("both.xml", larger_than(1000, "true"), larger_than(0))) == large
    assert ls("--config", save("rules.toml", "conf = 'site.xml'"), *job) == large
    assert "(job.xml:1) is ignored, because filter.min.size '1000' (site.xml:1) is final" in \
        run("ls", "src", *site, *job).stderr
    assert ls("-D", "filter.min.size=0", *site) == every
    for word in ("false", "TRUE", " true "):
        assert ls(*conf("loose.xml", larger_than(1000, word)), *job) == every


def test_a_final_property_holds_against_its_other_name():
    old = conf("old.xml", '<property name="mapred.max.split.size" value="1000" final="true"/>')
    new = conf("new.xml", f'<property name="{SPLIT}maxsize" value="100000"/>')
    assert plan(*old, *new) == plan(*old) != plan(*new)


def test_a_record_delimiter_is_refused_by_name():
    key = "textinputformat.record.delimiter"
    in_file = conf("job.xml", f"<property><name>{key}</name><value>&#10;&#10;</value></property>")
    for options in (in_file, ("-D", f"{key}=;"), ("-o", f"{key}=;")):
        assert f"{key}: it is not supported" in run_expecting_error("plan", "src", *options)


def test_a_file_named_in_a_config_is_found_beside_it():
    write({"../etc/job.xml": XML, "../etc/rules.toml": "conf = 'job.xml'"})
    assert plan("--config", "etc/rules.toml") == plan("--conf", "etc/job.xml")


def test_commas_in_a_list():
    assert ls("-o", r"glob=x\,y") == ls("-o", 'glob="x,y",ro') == ["x,y"]
    assert "leaves a brace" in run_expecting_error("ls", "src", "-o", "glob=a{b,min-size=1")


def test_fstab(program):
    write({"../fstab": rf"{os.getcwd()}/src {os.getcwd()}/view fuse.sievefs "
                       r"defaults,noauto,nofail,pool=a,regex=/a{1,3}\.log,min-size=11,or,glob=x\,y,"
                       "pool=b,glob=*.csv,min-size=11,allow_other,x-systemd.requires-mounts-for=/ 0 0\n"})
    # mount(8) clears PATH for its helper.
    sh(f"mount --bind {program.parent} /usr/local/sbin; trap 'umount -l /usr/local/sbin' EXIT; "
       "mount --fstab fstab $PWD/view")
    assert walk() == ["a.log", "aaa.log", "t.csv", "x,y"]
    sh("umount view")
    assert mounts_below(".") == [] and os.listdir(VIEW) == []


# Versions of mount(8) damage a list in different ways. scripts/test may supply a second one.
@pytest.fixture(params=["mount", *filter(None, [os.environ.get("SIEVEFS_NEWER_MOUNT")])])
def mount8(request, program):
    """Runs mount(8) with these words, after the shell commands in `first`, and gives what it printed."""
    folder = program.parent
    if libraries := os.environ.get("LD_LIBRARY_PATH"):
        # mount(8) drops this variable, and another user may not reach the libfuse of the build.
        folder = program.parent / "for-mount"
        folder.mkdir(exist_ok=True)
        (folder / "sievefs").write_text(f'#!/bin/sh\nLD_LIBRARY_PATH={libraries} exec {program} "$@"\n')
        (folder / "sievefs").chmod(0o755)

    def run_mount(words, first=":", status=0):
        return sh(f"mount --bind {folder} /usr/local/sbin; trap 'umount -l /usr/local/sbin' EXIT; "
                  f"{first}; {request.param} {words}", status)
    return run_mount


def save_fstab(*lists, at="view"):
    save("fstab", "".join(f"{os.getcwd()}/src {os.getcwd()}/{at} fuse.sievefs {one} 0 0\n" for one in lists))


@pytest.mark.parametrize("options", [
    "exclude={proc,dev,sys}",
    "exclude={proc,user,ro,x-ray,noexec,allow_other,sys}",
    'exclude="{proc,user,sys}"',
    "exclude={proc,x-ray},exclude={dev,sys}",
    "exclude=a{.log,,aa.log}",
    r"exclude=x\,dev,exclude=sys",
    "glob=*.{log,csv,txt},exclude=*.{tsv,csv,txt}",
    "pool=a,glob=*.log,min-size=1K,pool=b,glob=*.csv,min-size=1K",
    "pool=a,glob=*.log,min-size=1K,or,glob=*.csv,or,glob=x*",
    r"regex=/a\\?\.log",
])
def test_mount_gives_the_rules_as_written(mount8, options):
    write(dict.fromkeys(["proc", "dev", "sys", "user", "ro", "x-ray", "noexec", "a", "x,dev"], 1))
    save_fstab(options)
    for words in (f"-t fuse.sievefs src view -o '{options}'", "--fstab fstab $PWD/view", "-aT fstab"):
        mount8(words)
        assert walk() == ls("-o", options)
        assert not {"noexec", "allow_other"} & set(sh("findmnt -no OPTIONS view").strip().split(","))
        sh("umount view")


@pytest.mark.parametrize("words", [
    "-T fstab 'the view' -o 'exclude={sys,auto,y}'",
    "--fstab=fstab --target link --options='exclude={sys,auto,y}'",
    "-nt fuse.sievefs -o'exclude={proc,dev,x}' --options 'exclude={sys,auto,y}' -- src 'the view'",
])
def test_mount_may_be_asked_in_any_way(mount8, words):
    wanted = ls()
    write(dict.fromkeys(["proc", "dev", "sys", "auto"], 1))
    save_fstab("exclude={proc,dev,x}", at=r"the\040view")
    sh("mkdir 'the view'; ln -s 'the view' link; echo \"src $PWD/view fuse.sievefs exclude={proc,x}\" >>fstab")
    mount8(words)
    assert walk("the view") == wanted


def test_mount_does_not_lose_an_option_with_a_lone_quote(mount8):
    write({'5" disk': 1})
    mount8("""-t fuse.sievefs src view -o 'min-size=1,exclude=5"*'""")
    assert walk() == ls("--exclude", "5*")


def test_fstab_plays_no_part_when_root_names_source_and_mountpoint(mount8):
    save_fstab("glob=*.csv")
    mount8("-T fstab -t fuse.sievefs src view")
    assert walk() == ls()


@pytest.mark.parametrize("hidepid, status", [(0, 0), (2, 2)])
def test_a_daemon_of_another_user_needs_to_see_mount(mount8, hidepid, status):
    write(dict.fromkeys(["proc", "dev", "sys"], 1))
    printed = mount8("-t fuse.sievefs src view -o 'setuid=nobody,exclude={proc,dev,sys}'",
                     first=f"chown nobody view; mount -t proc -o hidepid={hidepid} none /proc; "
                           "trap 'umount -l /proc /usr/local/sbin' EXIT", status=status)
    assert ("config=" in printed) == (status == 2)
    assert sorted(sh(f"{GUEST} ls view").split()) == ([] if status else ls("-o", "exclude={proc,dev,sys,.git}"))


@pytest.mark.parametrize("options, is_fragile", [
    ("exclude={proc,dev,sys}", True), ("exclude={proc,x-ray}", True), (r"glob=x\,y", True),
    ("pool=a,glob=*.csv", True), ("glob=*.csv,min-size=2", False), ("config=$PWD/rules.toml", False)])
def test_rules_that_mount_may_have_changed_are_refused_if_their_text_is_gone(mount8, options, is_fragile):
    save("rules.toml", "glob = '*.{csv,dev,x}'\nmin-size = 2")
    save_fstab(options.replace("$PWD", os.getcwd()))
    # mount(8) reads a directory of such files, and sievefs does not.
    printed = mount8("--fstab . $PWD/view", first="mv fstab a.fstab", status=2 if is_fragile else 0)
    assert ("config=" in printed, walk()) == ((True, []) if is_fragile else (False, ["t.csv"]))


def test_two_entries_of_fstab_that_mount_makes_alike_are_refused(mount8):
    save_fstab("exclude={proc,ro,sys}", "exclude={proc,sys}")
    assert "config=" in mount8("--fstab fstab $PWD/view", status=2)


def test_the_options_of_mount_itself_are_accepted(mount8):
    generic = ("nosymfollow,symfollow,iversion,noiversion,nomand,silent,loud,nousers,noowner,nogroup,"
               "uhelper=none,lazytime,_netdev,comment=x")
    assert ls("-o", f"{generic},mand,rprivate") == ls()
    mount8(f"-t fuse.sievefs src view -o {generic},users,nosymfollow,glob=t.csv")
    assert walk() == ["t.csv"] and "noexec" in sh("findmnt -no OPTIONS view")
    assert "unmount it" in run_expecting_error("src", "view", "-o", "remount")


@pytest.mark.parametrize("saved", AS_SAVED)
@pytest.mark.parametrize("option, text", [("--config", TOML), ("--conf", XML),
                                          ("--hadoop file --locations", LOCATIONS)], ids=["toml", "xml", "tsv"])
def test_files_as_people_save_them(option, text, saved):
    assert plan(*option.split(), save("saved", AS_SAVED[saved](text))) == plan(*option.split(), save("clean", text))


def test_a_locations_file_may_have_comments():
    options = ("--hadoop", "file", "--locations")
    assert plan(*options, save("saved", "# path, offset\n" + LOCATIONS)) == plan(*options, save("clean", LOCATIONS))


@pytest.mark.parametrize("text, message", [
    ("\nmin-sise = 1", "rules.toml:2: unknown key 'min-sise'; the nearest is 'min-size'"),
    ("min_size = 1", "the nearest is 'min-size'"),
    ("\n\nmin-size = '2,500'", "rules.toml:3: min-size: '2,500' is not a size"),
    ("min-size = 1.5", "rules.toml:1: min-size takes a value in quotes"),
    ("min-size = [1, 2]", "takes one value"),
    ("header = 'no'", "header takes true or false"),
    ("glob = []", "an empty list"),
    ("regex = [\n'/a',\n'(']", "regex '(' (rules.toml:3): missing )"),
    ('regex = ".*\\.log"', "single quotes"),
    ("glob = 'a'\nglob = 'b'", "rules.toml:2: "),
    ("[[pool]]\nnmae = 'a'", "rules.toml:2: unknown key 'nmae'; the nearest is 'name'"),
    ("[[pool]]\nglob = 'a'", "rules.toml:1: this pool has no name"),
    ("[[pool]]\nname = 'a'\nfollow = true", "rules.toml:3: follow: it applies to the whole"),
    ("[[pool]]\nname = 'a'\n[[pool.filter]]\nsplits = 2", "rules.toml:4: splits: it is no test"),
    ("[[pools]]\nname = 'a'", "the nearest is 'pool'"),
    ("config = 'rules.toml'", "cannot read another"),
    ("glob = 'café'".encode("latin-1"), "utf-8"),
    ("glob = 'a'".encode("utf-16"), "utf-8"),
    ("#" * (1 << 20) + "\n", "over the limit of 1.0 MiB"),
    ("a" + ".a" * 400_000 + " = 1", "over 50 parts"),
    (f"regex = '/{'a' * 16384}'", "over the limit of 16 KiB"),
    ("".join(f"[[pool]]\nname = 'p{i}'\n" for i in range(1001)), "the limit is 1,000 pools"),
    ("glob = [" + "'a'," * 10_001 + "]", "the limit is 10,000 tests"),
], ids=lambda value: repr(value[:24]))
def test_a_bad_config_is_refused_with_its_place(text, message):
    assert message in run_expecting_error("ls", "src", "--config", save("rules.toml", text))


@pytest.mark.parametrize("old, new, message", [
    ('"10"', '"${size}"', "job.xml:10: filter.min.size: ${...} is not expanded"),
    ('"10"', '"-1"', "job.xml:10: filter.min.size: '-1' is not a size"),
    ("</configuration>", "", "job.xml:12: it is not XML"),
    ("configuration>", "settings>", "job.xml:3: the top element"),
    ("\n\n", "\n<xi:include href='more.xml'/>\n", "job.xml:5: <xi:include> is not read"),
])
def test_a_bad_conf_is_refused_with_its_place(old, new, message):
    assert message in run_expecting_error("ls", "src", "--conf", save("job.xml", XML.replace(old, new)))


def test_other_refusals():
    assert "-o: unknown option 'allow_othr'; the nearest is 'allow_other'" in \
        run_expecting_error("ls", "src", "-o", "allow_othr")
    assert "cannot read 'none.toml'" in run_expecting_error("ls", "src", "--config", "none.toml")
    assert "over the limit" in run_expecting_error("ls", "src", "--conf", "/dev/zero")


def test_mounts_own_group_option_does_not_hide_ours(mount8):
    mount8("-t fuse.sievefs $PWD/src $PWD/view -o group,group=stem,stable")
    assert get_status()["packing"] == ["pool part: records auto, group 'stem', stable"]
    sh("umount view")
