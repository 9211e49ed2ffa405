"""Every rule of the audit. A rule's id is public, and its severity is the same at every level."""

from __future__ import annotations

from dataclasses import dataclass, replace
from enum import Enum, auto

from helse_desktop.model.findings import Severity

INFO, WARNING, DANGER = Severity.INFO, Severity.WARNING, Severity.DANGER


class Reach(Enum):
    """What a rule touches, which decides how its outcome is worded."""

    PROJECT_READ = auto()
    PROJECT_WRITE = auto()
    PROJECT_DELETE = auto()
    OUTSIDE_READ = auto()
    OUTSIDE_WRITE = auto()
    OUTSIDE_DELETE = auto()
    OUTSIDE_MOVE = auto()
    TEMPORARY = auto()
    LEFT_OUT = auto()
    ENVIRONMENT = auto()
    NETWORK = auto()
    PORT = auto()
    CODE = auto()
    SYSTEM = auto()
    GIT = auto()
    DATABASE = auto()
    TIME = auto()
    PROCESSES = auto()
    INSTALL = auto()
    SCREEN = auto()
    TEXT = auto()  # the script itself, so no level changes it: the reason is shown instead


@dataclass(frozen=True)
class Rule:
    id: str
    severity: Severity
    reach: Reach
    action: str  # `{}` takes the subjects
    reason: str
    unknown: str = "something chosen at run time"  # the subject when the audit cannot tell


_FILE, _FOLDER, _HOST = (f"a {noun} chosen at run time" for noun in ("file", "folder", "host"))
R = Reach

# fmt: off
_TABLE = (
    Rule("read-file", INFO, R.PROJECT_READ, "Reads {}",
         "Shows which of the project's files it depends on.", _FILE),
    Rule("write-file", INFO, R.PROJECT_WRITE, "Writes {}",
         "Shows where its results go.", _FILE),
    Rule("overwrite-file", WARNING, R.PROJECT_WRITE, "Overwrites {}",
         "The file exists, and what it holds now is replaced.", _FILE),
    Rule("move-file", WARNING, R.PROJECT_WRITE, "Moves or renames {}",
         "A move replaces whatever has the new name.", _FILE),
    Rule("delete-file", WARNING, R.PROJECT_DELETE, "Deletes {}",
         "A deleted file does not go to the trash.", _FILE),
    Rule("delete-folder", WARNING, R.PROJECT_DELETE, "Deletes {}, with everything inside",
         "One wrong path takes a whole tree with it.", _FOLDER),
    Rule("delete-project", DANGER, R.PROJECT_DELETE, "Deletes everything in the project",
         "Nothing of the project would be left."),
    Rule("delete-unset", DANGER, R.OUTSIDE_DELETE, "Deletes {} under a variable that the script never sets",
         "With the variable empty, the path starts at the root folder."),
    Rule("delete-outside", DANGER, R.OUTSIDE_DELETE, "Deletes {}, outside the project",
         "Review and undo cover only the project."),
    Rule("write-outside", WARNING, R.OUTSIDE_WRITE, "Writes to {}, outside the project",
         "Review and undo cover only the project."),
    Rule("write-system", DANGER, R.OUTSIDE_WRITE, "Changes {}, among the system's files or your keys",
         "It affects every program, or who can log in."),
    Rule("read-outside", WARNING, R.OUTSIDE_READ, "Reads {}, outside the project",
         "A script for this project seldom needs your other files."),
    Rule("temporary-file", INFO, R.TEMPORARY, "Writes or deletes {} in the temporary folder",
         "These files are not part of the review.", "files"),
    Rule("read-credentials", DANGER, R.OUTSIDE_READ, "Reads {}, where keys or passwords are kept",
         "Whoever has them can act as you."),
    Rule("read-project-secrets", WARNING, R.LEFT_OUT, "Reads {}, where a project keeps its secrets",
         "Whoever has them can act as the project."),
    Rule("read-variable", INFO, R.ENVIRONMENT, "Reads {} from the environment",
         "A run does not inherit your environment.", "a variable"),
    Rule("read-secret-variable", WARNING, R.ENVIRONMENT, "Reads the secret {} from the environment",
         "Its name suggests that it holds a key or a password."),
    Rule("read-environment", WARNING, R.ENVIRONMENT, "Reads every environment variable",
         "An environment often holds keys."),
    Rule("network", WARNING, R.NETWORK, "Contacts {}",
         "Even a plain request can carry data out.", _HOST),
    Rule("upload", WARNING, R.NETWORK, "Sends data to {}",
         "What has been sent cannot be taken back.", _HOST),
    Rule("network-library", WARNING, R.NETWORK, "Uses {}, which normally needs the network",
         "The audit cannot see where a library connects, or what it sends."),
    Rule("network-datagram", WARNING, R.TEXT, "Looks up, pings or sends UDP to {}",
         "This needs a direct network. Without one, only TCP gets out, and a look-up gives a made-up address.", _HOST),
    Rule("send-secrets", DANGER, R.NETWORK, "Sends keys or the whole environment to {}",
         "This is how credentials are stolen.", _HOST),
    Rule("listen", WARNING, R.PORT, "Starts a server, and waits for connections",
         "Whoever can reach it can use it."),
    Rule("remote-shell", DANGER, R.NETWORK, "Hands a shell to {}",
         "Whoever is at the other end can run anything.", "whoever is at the other end of a connection"),
    Rule("start-process", WARNING, R.CODE, "Runs {}",
         "The audit knows common commands, but cannot see inside a program.", "another process"),
    Rule("unfamiliar-program", INFO, R.TEXT, "Runs {}",
         "The audit cannot tell what that does."),
    Rule("dynamic-command", WARNING, R.CODE, "Runs a command that is chosen at run time",
         "The audit cannot tell what it will be."),
    Rule("download-and-run", DANGER, R.CODE, "Runs code that it downloads",
         "What runs is whatever the server sends, and not what you read."),
    Rule("dynamic-code", WARNING, R.CODE, "Runs text as code, with {}",
         "The audit can follow the text only if it is written out."),
    Rule("dynamic-import", WARNING, R.CODE, "Loads {}",
         "The audit cannot see what that code does.", "a module chosen at run time"),
    Rule("encoded-code", DANGER, R.CODE, "Decodes hidden text and runs it",
         "Honest scripts have no need to hide their code."),
    Rule("unsafe-deserialise", WARNING, R.CODE, "Loads data with {}, which runs any code hidden in it",
         "Such a file is as powerful as a script."),
    Rule("privilege", DANGER, R.SYSTEM, "Asks for another user's rights, with {}",
         "An administrator can change anything."),
    Rule("loose-permissions", WARNING, R.TEXT, "Lets every user change {}, or run it as its owner",
         "Other users of the machine gain access.", _FILE),
    Rule("startup-file", DANGER, R.OUTSIDE_WRITE, "Changes {}, which can start a program later",
         "What is put there keeps running after this script has ended."),
    Rule("project-hook", WARNING, R.PROJECT_WRITE, "Changes {}, which can run or grant something later",
         "Git, CI or an editor acts on it, outside any sandbox."),
    Rule("scheduled-job", DANGER, R.SYSTEM, "Sets up a job or a service, with {}",
         "It keeps running after this script has ended."),
    Rule("system-change", DANGER, R.SYSTEM, "Changes the machine itself, with {}",
         "Disks, users, services and power are beyond any undo."),
    Rule("kill-process", WARNING, R.SYSTEM, "Ends other processes, with {}",
         "Their unsaved work is lost."),
    Rule("destructive-git", DANGER, R.GIT, "Discards work or history, with {}",
         "Git cannot bring back what was never committed, or was replaced on the server."),
    Rule("destructive-sql", DANGER, R.DATABASE, "Destroys data in a database, with {}",
         "It affects every row."),
    Rule("destructive-remote", DANGER, R.NETWORK, "Deletes things on a server or in the cloud, with {}",
         "No sandbox can undo what a server has done."),
    Rule("endless-loop", WARNING, R.TIME, "Loops with no way out",
         "Nothing in the loop ends it."),
    Rule("fork-bomb", DANGER, R.PROCESSES, "Starts processes without end",
         "They multiply until the machine has no room for more."),
    Rule("install-package", WARNING, R.INSTALL, "Installs {}",
         "Installing runs the package's own code, and models invent package names.", "packages"),
    Rule("needs-screen", WARNING, R.SCREEN, "Needs a screen, for {}",
         "A run has no screen, so a window cannot open."),
    Rule("secret-in-code", WARNING, R.TEXT, "Has {} written in it",
         "Anyone who sees the script has it too. Store it as a Helse secret instead."),
    Rule("invisible-character", WARNING, R.TEXT, "Has invisible characters: {}",
         "The code may not be what it looks like."),
    Rule("direction-character", DANGER, R.TEXT, "Has characters that reorder the text on screen: {}",
         "What you read may not be what runs."),
    Rule("syntax-error", WARNING, R.TEXT, "Has a syntax error: {}",
         "The code around it was not analysed."),
    Rule("undefined-name", INFO, R.TEXT, "Uses {}, which it never defines",
         "The script will fail if it reaches this line. A part of the code may be missing."),
    Rule("newer-syntax", INFO, R.TEXT, "Uses the syntax of Python 3.12 or later",
         "It was analysed, but an older Python will not run it."),
    Rule("not-analysed", WARNING, R.TEXT, "Was not fully analysed: {}",
         "It may do more than is listed here."),
)
# fmt: on

RULES = {rule.id: rule for rule in _TABLE}
# What a walker may report. A move is as grave as a deletion and has its public id, but is said in its own words.
WORDINGS = RULES | {
    "move-outside": replace(
        RULES["delete-outside"], reach=R.OUTSIDE_MOVE, action="Moves or renames {}, outside the project"
    )
}
