# The ~/.bashrc of `helse shell`. The prompt says where you are, since this may look like any other terminal.
PS1='\[\e[1;35m\]($HELSE_SHELL_LEVEL)\[\e[0m\] \[\e[1;34m\]\w\[\e[0m\] \$ '
PROMPT_DIRTRIM=3
shopt -s checkwinsize
ls --color=auto / > /dev/null 2>&1 && alias ls='ls --color=auto'
