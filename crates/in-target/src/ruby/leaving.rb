# frozen_string_literal: true

module Casebook
  # `exec` and `exit!` skip the exit handlers, which is where a process sends its last reports.
  module Leaving
    class << self
      def watch
        [Kernel, Kernel.singleton_class, Process.singleton_class].product(%i[exec exit!]) { |owner, name| wrap(owner, name) }
      end

      private

      # In place, since a module in front would make a program's own `alias` of it call itself.
      def wrap(owner, name)
        real = owner.instance_method(name)
        is_private = owner.private_method_defined?(name)
        owner.remove_method(name)
        owner.define_method(name) do |*arguments|
          Session.current&.flush
          real.bind_call(self, *arguments)
        ensure
          # It has failed, and the program goes on.
          Session.current&.expect_more
        end
        owner.send(:ruby2_keywords, name)
        owner.send(:private, name) if is_private
      end
    end
  end
end
