autocmd BufNewFile,BufRead *.pnt set filetype=pantile
