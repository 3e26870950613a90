import pytest
from hypothesis import given
from hypothesis import strategies as st

from plugins.module_utils._node.boot import grub_choice, next_kernel
from support.drivers import NEWER, RUNNING, Machine

# Synthetic, in the shape that grub-mkconfig writes.
MENU = """
if [ "${next_entry}" ] ; then
   set default="${next_entry}"
else
   set default="DEFAULT"
fi
function load_video {
  insmod all_video
}
menuentry 'Ubuntu' --class os $menuentry_id_option 'simple-1' {
	linux	/boot/vmlinuz-6.8.0-1031-azure root=/dev/sda1 ro
}
submenu 'Advanced options' $menuentry_id_option 'advanced-1' {
	menuentry 'With 1031' $menuentry_id_option 'new-1' {
		linux	/boot/vmlinuz-6.8.0-1031-azure ro
	}
	menuentry 'With 1020' $menuentry_id_option 'old-1' {
		linux	/boot/vmlinuz-6.8.0-1020-azure ro
	}
}
"""


@pytest.mark.parametrize(
    ("default", "environment", "release"),
    [
        ("0", "", NEWER),
        ("1>1", "", RUNNING),
        ("Advanced options>With 1020", "", RUNNING),
        ("${saved_entry}", "saved_entry=advanced-1>old-1\n####", RUNNING),
        ("${saved_entry}", "", NEWER),
        ("0", "saved_entry=1>1\nnext_entry=\n", NEWER),
        ("0", "next_entry=1>1\n", RUNNING),
        ("an entry that is gone", "", NEWER),
    ],
)
def test_grubs_menu(tmp_path, default, environment, release):
    machine = Machine(tmp_path).kernel(NEWER).write("boot/grub/grubenv", environment)
    machine.write("boot/grub/grub.cfg", MENU.replace("DEFAULT", default))
    assert next_kernel(tmp_path) == release


@pytest.mark.parametrize(("saved", "release"), [(f"id-{RUNNING}", RUNNING), ("0", NEWER), ("1", RUNNING)])
def test_boot_loader_entries(tmp_path, saved, release):
    machine = Machine(tmp_path).kernel(NEWER).write("boot/grub2/grubenv", f"saved_entry={saved}\n")
    machine.write("boot/grub2/grub.cfg", 'set default="${saved_entry}"\nblscfg\n')
    for name in (RUNNING, NEWER, "0-rescue-id"):
        machine.write(f"boot/loader/entries/id-{name}.conf", f"title Alma ({name})\nlinux /vmlinuz-{name}\n")
    assert next_kernel(tmp_path) == release


def test_without_grub_it_is_the_newest_by_number(tmp_path):
    Machine(tmp_path).kernel("6.11.0-1-azure").write("boot/vmlinuz-9-rescue-id")
    assert next_kernel(tmp_path) == "6.11.0-1-azure"


@given(st.lists(st.sampled_from(MENU.splitlines()) | st.text()), st.text())
def test_any_menu_is_read(lines, environment):
    assert grub_choice("\n".join(lines), environment, {}) in ("", RUNNING, NEWER)
