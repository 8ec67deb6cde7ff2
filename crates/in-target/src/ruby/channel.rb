# frozen_string_literal: true

module Casebook
  # The connection of a process that is only watched: one message a line, and no DAP.
  class Channel < Wire
    # In a forked child, which must not write to its parent's connection.
    def reopen(socket)
      close
      initialize(socket)
    end

    # DAP's events have no meaning here.
    def event(*, **); end

    def found(point, path, line)
      report(found: { function: point.place, file: path, line: line })
    end

    def note(text)
      report(note: text)
    end

    def report(**message)
      send_line(message)
    end

    def signal(name)
      send_line(name)
    end

    private

    def send_line(message)
      line = "#{encode(message)}\n"
      exclusively { @socket.write(line) }
    rescue IOError, SystemCallError
      nil # casebook tells of a connection that ends early.
    end
  end
end
