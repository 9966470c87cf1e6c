" Highlights SystemTap scripts.
if exists('b:current_syntax')
  finish
endif

syntax include @systemtapC syntax/c.vim
syntax keyword systemtapDeclaration probe global private
syntax match systemtapDeclaration "\.\@<!\<function\>"
syntax keyword systemtapStatement if else while for foreach in limit break continue next delete try catch
syntax match systemtapStatement "\.\@<!\<return\>"
syntax keyword systemtapType long string
syntax match systemtapNumber "\<\%(0x\x\+\|\d\+\)\>"
syntax match systemtapVariable "\$\+\%(\w\+\|#\)"
syntax match systemtapOperator "@\%(\w\+\|#\)"
syntax match systemtapConditional "%[(?:)]"
syntax match systemtapEscape "\\.\|%[-+ #0-9.*]*l*[a-zA-Z%]" contained
syntax region systemtapString start=+"+ skip=+\\.+ end=+"+ oneline contains=systemtapEscape
syntax match systemtapComment "\%(#\|//\).*" contains=@Spell
syntax region systemtapComment start="/\*" end="\*/" contains=@Spell
syntax region systemtapEmbedded matchgroup=systemtapConditional start="%{" end="%}" keepend contains=@systemtapC

highlight default link systemtapDeclaration Keyword
highlight default link systemtapStatement Statement
highlight default link systemtapType Type
highlight default link systemtapNumber Number
highlight default link systemtapVariable Identifier
highlight default link systemtapOperator Macro
highlight default link systemtapConditional PreCondit
highlight default link systemtapEscape SpecialChar
highlight default link systemtapString String
highlight default link systemtapComment Comment

let b:current_syntax = 'systemtap'
