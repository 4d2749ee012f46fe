" Highlighting for pantile's model language.
if exists('b:current_syntax')
  finish
endif
let b:current_syntax = 'pantile'

syntax keyword pantileKeyword if else for in and or not param
syntax keyword pantileConstant true false none
syntax keyword pantileType bool bf16 f16 f32 f64 i8 i16 i32 i64 u8 u16 u32 u64
" These words declare something only before a name; elsewhere they are names.
syntax match pantileKeyword '\v<(model|def|op|builtin|schedule|const|buffer|state|import|ignore)>\ze\s+(\w|")'
syntax match pantileNumber '\v<\d+(\.\d+)?([eE][+-]?\d+)?>'
syntax match pantileLabel '\v(\|\>\s*)@<=[][[:alnum:]_.]+\ze:'
syntax match pantileOperator '|>\|->'
syntax match pantileString '"[^"]*"\?'
syntax match pantileComment '#.*' contains=@Spell

highlight default link pantileComment Comment
highlight default link pantileConstant Constant
highlight default link pantileKeyword Keyword
highlight default link pantileLabel Identifier
highlight default link pantileNumber Number
highlight default link pantileOperator Operator
highlight default link pantileString String
highlight default link pantileType Type
