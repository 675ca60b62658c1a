# Comes before the blocks of a section of the docs. What a reader would leave running in another terminal is started
# behind, and the next line runs once it has printed something.

set -Eeuo pipefail
shopt -s lastpipe
trap 'echo "Failed: $BASH_COMMAND" >&2' ERR

leave() {
  left=$(mktemp -p "$HOME")
  "$@" >"$left" &
  until [ -s "$left" ] || ! kill -0 $! 2>/dev/null; do sleep 0.02; done
  [ -s "$left" ] || wait $!
  cat "$left"
}

afterseq() {
  local word words=()
  # Two kinds of word stand for what an earlier command printed.
  for word; do
    case $word in
      LINK) word=$LINK ;;
      rescued/*@*) word=$(command afterseq ls --rescued --json | jq -r '.[0].address') ;;
    esac
    words+=("$word")
  done
  case " $* " in
    *" serve "*)
      [[ " $* " = *" --home "* ]] || command afterseq stop
      leave command afterseq "${words[@]}"
      LINK=$(grep -o -m 1 'http[^ "]*#token=\w*' "$left")
      ;;
    *" tail "*"-f "*) leave command afterseq "${words[@]}" ;;
    *) command afterseq "${words[@]}" ;;
  esac
}

curl() {
  case " $* " in
    *"/stream"*) leave command curl --no-buffer --fail "$@" ;;
    *) command curl --fail-with-body "$@" ;;
  esac
}
