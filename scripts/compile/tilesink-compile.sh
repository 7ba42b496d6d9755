#!/bin/bash
# Builds a plug-in, and what each target needs beside it. The build fills in the version.
set -euo pipefail

usage() {
    cat <<'END'
usage: tilesink-compile [--for TARGET,...] [-I DIR] [-D NAME] [-L DIR] [-l LIBRARY] SOURCE... -o NAME.so
       tilesink-compile --cann PACKAGE -o NAME.so

Builds C or C++ sources with TSINK_PLUGIN into one plug-in, for `host` and `cpu`. For each target
it also writes a file that the device finds beside the plug-in:

  arm      NAME.arm.so     by ARM_CC, or aarch64-linux-gnu-gcc
  aicpu    NAME.aicpu.so   by the same
  cuda     NAME.cuda.so    by NVCC, or nvcc, for CUDA_ARCH (sm_90)
  aicore   NAME.aicore.o   by BISHENG, or bisheng, for NPU_ARCH (dav-2201). First clang holds the
                           sources to the AI Core's rules; without bisheng that is all

Code under `#if __STDC_HOSTED__` is only for the host and arm. CC, CXX, CFLAGS, -L and -l are for
the host. --cann makes a plug-in of the tiling functions of an installed CANN operator package.
Exit status: 0 if done; 1 if it failed, and then no file has changed; 2 for wrong usage.

example: tilesink-compile --for arm,cuda row_sums.c -o rows.so
END
}

say() { printf 'tilesink-compile: %s\n' "$1" >&2; }
fail() { say "$1" && exit 1; }
misuse() { say "$1; try --help" && exit 2; }

targets=() sources=() includes=() defines=() libraries=() output='' package=''
while [ $# -gt 0 ]; do
    case $1 in
    -h | --help) usage && exit ;;
    --version) echo "tilesink-compile @VERSION@" && exit ;;
    --*=*) set -- "${1%%=*}" "${1#*=}" "${@:2}" && continue ;;
    -[IDLlo]?*) set -- "${1:0:2}" "${1:2}" "${@:2}" && continue ;;
    --for | --cann | -[IDLlo]) [ -n "${2-}" ] || misuse "$1 needs a value" ;;&
    --for) IFS=, read -ra listed <<<"$2" && targets+=("${listed[@]}") && shift ;;
    --cann) package=$2 && shift ;;
    -I) includes+=("$2") && shift ;;
    -D) defines+=("$2") && shift ;;
    -[Ll]) libraries+=("$1$2") && shift ;;
    -o) output=$2 && shift ;;
    -*) misuse "unknown option $1" ;;
    *) sources+=("$1") ;;
    esac
    shift
done
[ -n "$output" ] || misuse "name the plug-in with -o NAME.so"
[[ $output == *.so ]] || misuse "-o is '$output'; it must end in .so"
folder=$(dirname -- "$output")
[[ -d $folder && -w $folder ]] || fail "$output: '$folder' is no folder that can be written to"

here=$(dirname "$(readlink -f "$0")")
if [ -f "$here/obj/tree" ]; then
    tree=$here/$(<"$here/obj/tree") headers=$here/include
    checker=$tree/scripts/check-device-code.sh
else
    tree=$here/../share/tilesink/src headers=$here/../include
    checker=$tree/../check-device-code.sh
fi
[ -d "$tree/device" ] || fail "$tree is missing: install tilesink again"

if [ -n "$package" ]; then
    [ -z "${targets[*]}${sources[*]}${defines[*]}${libraries[*]}" ] ||
        misuse "--cann takes no source, --for, -D, -L or -l; give the compiler's options in CXXFLAGS"
    command -v python3 >/dev/null || fail "--cann needs python3: install the package python3"
    exec python3 "$tree/scripts/compile/cann.py" --bridge "$tree/host/cann" \
        --command "$here/tilesink" -I "$headers" "${includes[@]/#/-I}" -- "$package" "$output"
fi

[ ${#sources[@]} -gt 0 ] || misuse "no source is named"
languages=() cxx=''
for source in "${sources[@]}"; do
    case $source in
    *.c) languages+=(c) ;;
    *.cpp | *.cc | *.cxx) languages+=(cpp) && cxx=yes ;;
    *) misuse "'$source' is no source: its name must end in .c, .cpp, .cc or .cxx" ;;
    esac
    [[ -f $source && -r $source ]] || fail "$source: no such file can be read"
done

# tool ARRAY COMMAND PURPOSE PACKAGE VARIABLE. A command may have options, as in CC='ccache cc'.
tool() {
    local -n words=$1
    if command -v -- "$2" >/dev/null; then words=("$2"); else read -ra words <<<"$2"; fi
    command -v -- "${words[0]}" >/dev/null ||
        fail "$3 needs ${words[0]}, which is missing: install $4, or set $5"
    [[ ${words[0]} != */* ]] || words[0]=$(realpath -s -- "${words[0]}")
}

cc=() cross=() nvcc=() clang=() bisheng=()
if [ $cxx ]; then
    tool cc "${CXX:-c++}" "a C++ source" "the package g++" CXX
else
    tool cc "${CC:-cc}" "a plug-in" "the package gcc" CC
fi
for target in "${targets[@]}"; do
    case $target in
    arm | aicpu)
        driver=$([ $cxx ] && echo g++ || echo gcc)
        tool cross "${ARM_CC:-aarch64-linux-gnu-$driver}" "--for $target" \
            "the packages $driver-aarch64-linux-gnu and libc6-dev-arm64-cross" ARM_CC
        "${cross[@]}" -E -xc - <<<'#include <stdio.h>' >/dev/null 2>&1 ||
            fail "--for $target needs a C library: install the package libc6-dev-arm64-cross"
        ;;
    cuda)
        tool nvcc "${NVCC:-$(command -v nvcc || command -v /usr/local/cuda/bin/nvcc || echo nvcc)}" \
            "--for cuda" "NVIDIA's package cuda-toolkit, 12.4 or later" NVCC
        ;;
    aicore)
        tool clang "${CLANG:-clang}" "--for aicore" "the package clang" CLANG
        if [ -n "${BISHENG-}" ] || command -v bisheng >/dev/null; then
            tool bisheng "${BISHENG:-bisheng}" "--for aicore" "Ascend-cann-toolkit" BISHENG
        fi
        ;;
    *) misuse "--for has '$target'; the targets are arm, cuda, aicpu and aicore" ;;
    esac
done

# nvcc passes paths through a shell, so the compilers see only links with plain names.
work=$(realpath "$(mktemp -d)") staged=''
trap 'rm -rf -- "$work" ${staged:+"$staged"}' EXIT
trap 'exit 1' INT TERM HUP
declare -A real_names
link() {
    ln -s "$(realpath -m -- "$2")" "$work/$1"
    real_names[$1/]=${2%/}/
}
link _tree "$tree"
link _headers "$headers"
flags=(-I.)
for i in "${!includes[@]}"; do link "_include$i" "${includes[i]}" && flags+=("-I_include$i"); done
flags+=(-I_headers -I_tree -include defines.h)
for define in "${defines[@]}"; do
    [[ $define == *=* ]] || define+='=1'
    printf '#define %s %s\n' "${define%%=*}" "${define#*=}"
done >"$work/defines.h"

# Runs a command among the links, and gives the real names in what it prints.
inside() {
    local text name status=0
    text=$(cd "$work" && TMPDIR=. "$@" 2>&1) || status=$?
    for name in "${!real_names[@]}"; do
        text=${text//"./$name"/"$name"} && text=${text//"$name"/"${real_names[$name]}"}
    done
    [ -z "$text" ] || printf '%s\n' "$text" >&2
    return $status
}

# add_unit NAME FILE LANGUAGE: see device/targets/unit.c.
add_unit() {
    local quoted="\"$2\""
    [[ $2 != *\"* ]] || quoted="<$2>"
    printf '%s\n' '#include "device/targets/freestanding.h"' "#include $quoted" \
        "#define TSINK_UNIT TSINK_OPERATORS_$1" '#include "device/targets/unit.c"' >"$work/_unit_$1.$3"
    units+=("_unit_$1.$3")
}

units=() names=()
for i in "${!sources[@]}"; do
    link "_folder$i" "$(dirname -- "${sources[i]}")"
    add_unit "$i" "_folder$i/${sources[i]##*/}" "${languages[i]}"
    real_names[${units[i]}]=${sources[i]} names+=("X($i)")
done
own_units=("${units[@]}") own_names="${names[*]}"

read -ra cflags <<<"${CFLAGS-}"
common=(-O2 -fPIC -fvisibility=hidden -ffp-contract=off)

# compile_tables FOLDER COMPILER...: the sources as they are, each table under a name of its own.
compile_tables() {
    local i
    mkdir "$work/$1"
    for i in "${!sources[@]}"; do
        "${@:2}" -g "-fdebug-prefix-map=$work=." "${common[@]}" "${includes[@]/#/-I}" -I"$headers" \
            -I"$tree" "${defines[@]/#/-D}" "-DTSINK_PLUGIN_TABLE=tsink_builtin_$i" \
            -x "${languages[i]/pp/++}" -c "${sources[i]}" -o "$work/$1/$i.o" || return
    done
}

# link_plugin FOLDER FILE COMPILER_AND_FLAGS...
link_plugin() {
    "${@:3}" -shared "${common[@]}" -I"$tree" "-DTSINK_OPS(X)=$own_names" "$work/$1"/*.o \
        -x c "$work/stamp.c" -x c "$tree/scripts/compile/merge.c" -x none \
        -o "$work/out/$2" "${link_last[@]}"
}

# Writes the header from which a program's dispatch is made: the plug-in's, then built-in operators.
describe() {
    [ ! -f "$work/tilesink-operators.h" ] || return 0
    local op name
    for op in "$tree"/device/ops/*/op.c; do
        op=${op#"$tree"/} name=${#units[@]}
        add_unit "$name" "$op" c && names+=("X($name)")
        "${cc[@]}" -w -I"$tree" -DTSINK_PLUGIN_TABLE="tsink_builtin_$name" -x c -c "$tree/$op" \
            -o "$work/builtin$name.o"
    done
    "${cc[@]}" "${cflags[@]}" -no-pie -I"$tree" "-DTSINK_OPS(X)=${names[*]}" \
        -DTSINK_PLUGIN_UNITS=${#sources[@]} -x c "$tree/scripts/compile/describe.c" -x none \
        "$work"/host/*.o "$work"/builtin*.o -o "$work/describe" "${host_libraries[@]}"
    sh "$tree/scripts/compile/describe.sh" "$work/describe" >"$work/tilesink-operators.h" ||
        fail "the operators cannot be built for a device"
}

# compile_program TARGET 'FILE...' COMPILER...: every unit and those files, into $objects.
compile_program() {
    local file job jobs=() failed='' files language
    # shellcheck disable=SC2086 # The names are ours, and may be patterns.
    read -ra files <<<"$(cd "$work" && echo $2)"
    objects=()
    for file in "${units[@]}" "${files[@]}"; do
        objects+=("$1${#objects[@]}.o")
        # g++ would take a .c file for C++.
        [[ $1:$file == aicpu:*.c ]] && language=(-x c) || language=()
        inside "${@:3}" "${flags[@]}" "${language[@]}" -c "$file" -o "${objects[-1]}" &
        jobs+=($!)
        [ ${#jobs[@]} -le "$(nproc)" ] || { wait "${jobs[0]}" || failed=yes; jobs=("${jobs[@]:1}"); }
    done
    for job in "${jobs[@]}"; do wait "$job" || failed=yes; done
    [ -z $failed ]
}

build_arm() {
    # What only the host calls may be in libraries that the worker lacks.
    link_last=('-Wl,-z,lazy,--as-needed' -lm)
    compile_tables arm "${cross[@]}" -w && link_plugin arm .arm.so "${cross[@]}"
}

build_aicpu() {
    compile_program aicpu 'stamp.c _tree/device/*.c _tree/device/targets/static_dispatch.c
        _tree/device/targets/aicpu/*.c' "${cross[@]}" -w "${common[@]}" \
        -ffunction-sections -fdata-sections -DTSINK_PLUGIN_TABLE=tsink_unused &&
        inside "${cross[@]}" -shared -Wl,-z,defs,--gc-sections,--as-needed "${objects[@]}" -lm \
            -o out/.aicpu.so
}

build_cuda() {
    local compiler=("${nvcc[@]}" "-arch=${CUDA_ARCH:-sm_90}" -Xcompiler '-fPIC,-fvisibility=hidden')
    compile_program cuda 'stamp.c _tree/device/targets/cuda/*.cu' "${compiler[@]}" -w -O2 \
        --fmad=false -std=c++17 -rdc=true -maxrregcount=168 -x cu \
        -include device/targets/cuda/port.h &&
        inside "${compiler[@]}" -shared -Xlinker --exclude-libs=ALL,--no-undefined "${objects[@]}" \
            -o out/.cuda.so
}

build_aicore() {
    inside env CLANG="${clang[0]}" sh "$checker" "${flags[@]}" "${own_units[@]}" || return
    if [ ${#bisheng[@]} = 0 ]; then
        say "the AI Core's rules hold. ${output%.so}.aicore.o is not written: that needs bisheng, from the package Ascend-cann-toolkit"
        return
    fi
    compile_program aicore '_tree/device/targets/aicore/*.asc' "${bisheng[@]}" -dc -O2 \
        --asc-aicore-lang --aicore-only "--npu-arch=${NPU_ARCH:-dav-2201}" \
        -include device/targets/aicore/port.h &&
        inside sh _tree/device/targets/aicore/link.sh "${bisheng[0]}" out/.aicore.o "${objects[@]}" &&
        echo "$stamp" >>"$work/out/.aicore.o"
}

mkdir "$work/out"
host_libraries=('-Wl,--as-needed' "${libraries[@]}" -lm)
for library in "${libraries[@]}"; do
    [[ $library != -L* ]] || host_libraries+=(-Xlinker -rpath -Xlinker "$(realpath -m -- "${library:2}")")
done
compile_tables host "${cc[@]}" "${cflags[@]}" || fail "the sources do not compile for the host"
nm --defined-only "$work"/host/*.o | grep ' tsink_builtin_' >/dev/null ||
    fail "no source declares an operator: end one with TSINK_PLUGIN(operators)"

# The library takes only those files beside a plug-in that have its stamp.
stamp="tilesink @VERSION@ $(cat -- "${sources[@]}" "$work"/host/*.o | sha256sum | cut -c-32)"
printf '#include "shared/port.h"\nTSINK_BEGIN_C\nTSINK_API extern const char %s[];\nconst char %s[] = "%s";\nTSINK_END_C\n' \
    tsink_plugin_stamp tsink_plugin_stamp "$stamp" >"$work/stamp.c"
link_last=('-Wl,-z,defs' "${host_libraries[@]}")
link_plugin host .so "${cc[@]}" "${cflags[@]}" ||
    fail "the plug-in does not link: make functions of one name static, and name any library with -l"

for target in aicore arm aicpu cuda; do
    [[ " ${targets[*]} " == *" $target "* ]] || continue
    [ $target = arm ] || describe
    "build_$target" || fail "the sources do not build for $target, so nothing is written"
done

# Whole files first, then renames alone. The plug-in goes last.
staged=$(mktemp -d -- "$folder/.tilesink-compile.XXXXXX")
mapfile -t suffixes < <(cd "$work/out" && ls -d .[a-z]*)
for suffix in "${suffixes[@]}"; do
    [ ! -d "${output%.so}$suffix" ] || fail "${output%.so}$suffix is a folder"
    cp -- "$work/out/$suffix" "$staged" || fail "$output cannot be written"
done
for suffix in "${suffixes[@]}"; do mv -fT -- "$staged/$suffix" "${output%.so}$suffix"; done
