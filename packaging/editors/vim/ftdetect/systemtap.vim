" Vim takes .stp for stored procedures, so this replaces its choice.
autocmd BufRead,BufNewFile *.stp,*.stpm setlocal filetype=systemtap
