setlocal commentstring=#\ %s

" Neovim has a client for language servers built in.
if has('nvim-0.7')
  lua << END
    vim.g.spile_client = vim.g.spile_client or vim.lsp.start_client({name = "stap", cmd = {"stap", "--language-server"}})
    vim.lsp.buf_attach_client(0, vim.g.spile_client)
END
  setlocal omnifunc=v:lua.vim.lsp.omnifunc
endif
