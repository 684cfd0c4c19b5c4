"""Dovecot on loopback, with a certificate of its own. Any user may sign in; each has an empty mailbox."""

import contextlib
import grp
import os
import pwd
import shutil
import socket
import subprocess
import tempfile
from pathlib import Path

from imapclient import IMAPClient

from tests.support.certificates import self_signed
from tests.support.ports import Port
from tests.support.waiting import PATIENCE_S, wait_for

PROGRAM = shutil.which("dovecot", path=f"{os.environ.get('PATH')}:/usr/sbin")
PASSWORD, TOKEN = "open-sesame", "an-access-token"
ODD_USER, ODD_PASSWORD = "old@example.com", 'pä ss"wört'
"""For this user, the server has neither IDLE nor MOVE."""

_CONFIG = """
base_dir = {folder}/run
state_dir = {folder}/state
log_path = {folder}/log
listen = 127.0.0.1
protocols = imap
ssl_cert = <{folder}/cert.pem
ssl_key = <{folder}/key.pem
default_login_user = {login}
default_internal_user = {internal}
default_internal_group = {group}
first_valid_uid = 1
auth_mechanisms = plain xoauth2
auth_failure_delay = 0
mail_location = maildir:{folder}/mail/%u
mail_fsync = never
mail_max_userip_connections = 100
namespace inbox {{
  inbox = yes
  separator = .
  mailbox Entwürfe {{
    special_use = \\Drafts
    auto = create
  }}
}}
passdb {{
  driver = passwd-file
  args = {folder}/users
}}
passdb {{
  driver = static
  mechanisms = plain
  args = password={password}
}}
passdb {{
  driver = static
  mechanisms = xoauth2
  args = password={token}
}}
userdb {{
  driver = passwd-file
  args = {folder}/users
}}
userdb {{
  driver = static
  args = uid={uid} gid={gid}
}}
service anvil {{
  chroot =
  unix_listener anvil-auth-penalty {{
    mode = 0
  }}
}}
service imap-login {{
  chroot =
  service_count = 0
  inet_listener imap {{
    port = {port}
  }}
  inet_listener imaps {{
    port = {tls_port}
  }}
}}
"""


class Dovecot:
    def __init__(self, folder):
        self.folder, self.ca, self._reserved = folder, self_signed(folder)[0].read_text(), [Port(), Port()]
        self.port, self.tls_port = (held.number for held in self._reserved)
        me = pwd.getpwuid(os.getuid())
        owner = me if me.pw_uid else pwd.getpwnam("nobody")
        login, internal = (me.pw_name, me.pw_name) if me.pw_uid else ("dovenull", "dovecot")
        group, uid, gid = grp.getgrgid(pwd.getpwnam(internal).pw_gid).gr_name, owner.pw_uid, owner.pw_gid
        folder.chmod(0o755)
        (folder / "mail").mkdir()
        os.chown(folder / "mail", uid, gid)
        odd = f"{ODD_USER}:{{PLAIN}}{ODD_PASSWORD}:{uid}:{gid}::::userdb_imap_capability=IMAP4rev1\n"
        (folder / "users").write_text(odd, encoding="utf-8")
        names = {"login": login, "internal": internal, "group": group, "uid": uid, "gid": gid}
        config = _CONFIG.format(**vars(self), **names, password=PASSWORD, token=TOKEN)
        (folder / "config").write_text(config, encoding="utf-8")
        self._process = subprocess.Popen([PROGRAM, "-F", "-c", folder / "config"])
        wait_for(self._listens)

    @classmethod
    @contextlib.contextmanager
    def running(cls):
        with tempfile.TemporaryDirectory() as folder:  # Its users cannot enter pytest's folders.
            server = cls(Path(folder))
            try:
                yield server
            finally:
                server._process.terminate()
                server._process.wait()
                for held in server._reserved:
                    held.close()

    def client(self, user, password=PASSWORD):
        client = IMAPClient("127.0.0.1", self.port, ssl=False, timeout=PATIENCE_S)
        client.plain_login(user, password)
        return client

    def admin(self, *command):
        subprocess.run(["doveadm", "-c", self.folder / "config", *command], check=True, capture_output=True)

    def _listens(self):
        assert self._process.poll() is None
        with socket.socket() as probe:
            return probe.connect_ex(("127.0.0.1", self.port)) == 0
