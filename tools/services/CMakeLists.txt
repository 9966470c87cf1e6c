install(FILES staprun@.service DESTINATION lib/systemd/system COMPONENT runtime)
install(FILES stap@.service stap-exporter.service DESTINATION lib/systemd/system)
