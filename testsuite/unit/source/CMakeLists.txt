spile_unit_test(source spile_source)
