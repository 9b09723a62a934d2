# Completion for sievefs. Commands and options come from its --help.
# shellcheck shell=bash

_sievefs() {
  local cur prev words split commands help value choices
  _init_completion -s || return

  commands=$("$1" --help | sed -n '/^Other commands/,/^$/s/^  \([a-z]*\) .*/\1/p')
  commands="mount ${commands//$'\n'/ }"
  local word command=mount
  for word in "${words[@]:1:${#words[@]}-2}"; do
    [[ " $commands " == *" $word "* ]] && command=$word && break
  done
  help=$("$1" "$command" --help)

  # What the help calls the value of the option before the cursor, if it takes one.
  value=$(awk -v flag="$prev" '/^ +-/ { for (i = 1; i <= 2; i++) if ($i == flag || $i == flag ",")
    { name = $($i ~ /,$/ ? i + 2 : i + 1); if (name ~ /^[A-Z=]+$/) print name } }' <<<"$help")
  case $value in
    FILE) _filedir; return ;;
    DIR) _filedir -d; return ;;
    WHERE) choices='lines none' ;;
    KIND) choices='auto csv fastq fasta lines sam vcf' ;;
    C) [[ $prev == --delimiter ]] && choices=tab || choices=none ;;
    KEY) choices='stem dir none' ;;
    FORMAT) choices='combine file' ;;
    LEVEL) choices='debug info warn error' ;;
    ?*) return ;;
    *)
      $split && return
      if [[ $cur == -* ]]; then
        choices=$(sed -n 's/^  ... \(--[a-z-]*\).*/\1/p' <<<"$help")
      elif [[ $command == explain || $command == cat ]]; then
        _filedir
      else
        _filedir -d
        [[ $COMP_CWORD -ne 1 ]] || choices=$commands
      fi
      ;;
  esac
  mapfile -t -O "${#COMPREPLY[@]}" COMPREPLY < <(compgen -W "$choices" -- "$cur")
}

complete -F _sievefs sievefs
