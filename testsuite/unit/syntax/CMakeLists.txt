spile_unit_test(syntax spile_syntax)
